//! Weir's HTTP API and web console.
//!
//! Handlers only translate between HTTP and the engine, which makes every check of access.

mod console;
mod extract;
mod problem;
mod v1;

use axum::Router;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use weir_core::{Code, Refusal};
use weir_engine::Engine;

pub use extract::{Bearer, Body};
pub use problem::Problem;

/// Every route, for Lambda and for `weir dev` alike.
pub fn router(engine: Engine) -> Router {
    v1::router()
        .merge(console::router())
        .fallback(no_such_route)
        .method_not_allowed_fallback(wrong_method)
        .with_state(engine)
}

pub async fn wrong_method() -> Problem {
    Refusal::new(Code::MethodNotAllowed, "the route does not take this method").into()
}

async fn no_such_route(headers: HeaderMap) -> Response {
    let accepted = headers.get(header::ACCEPT).and_then(|types| types.to_str().ok());
    if accepted.is_some_and(|types| types.starts_with("text/html")) {
        return console::no_such_page();
    }
    let refusal = Refusal::new(Code::NotFound, "no such route; /v1/openapi.json lists them");
    Problem::from(refusal).into_response()
}
