//! The web console: pages rendered on the server, which keeps nothing between requests.
//!
//! A page calls the engine with the signed-in key, as a `/v1` route does. It hides what the key may
//! not do as a courtesy; the engine is what refuses.

mod assets;
mod form;
mod guard;
mod layout;
mod links;
mod pages;
mod parts;
mod session;
mod trouble;

use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use weir_core::{Code, Refusal};
use weir_engine::Engine;

use pages::{
    accounts, definition, definitions, keys, limits, log, login, overview, submit, workflow,
    workflows,
};

type Answer = Result<Response, trouble::Trouble>;

pub fn no_such_page() -> Response {
    trouble::Trouble::from(Refusal::new(Code::NotFound, "there is no such page")).into_response()
}

pub fn router() -> Router<Engine> {
    Router::new()
        .route("/", get(overview::own))
        .route("/login", get(login::show).post(login::sign_in))
        .route("/logout", post(login::sign_out))
        .route("/assets/{name}", get(assets::serve))
        .route("/accounts/{path}", get(overview::show))
        .route("/accounts/{path}/accounts", get(accounts::list).post(accounts::create))
        .route("/accounts/{path}/pause", post(accounts::pause))
        .route("/accounts/{path}/delete", post(accounts::delete))
        .route("/accounts/{path}/limits", get(limits::show).post(limits::save))
        .route("/accounts/{path}/keys", get(keys::list).post(keys::create))
        .route("/accounts/{path}/keys/{id}/revoke", post(keys::revoke))
        .route("/accounts/{path}/definitions", get(definitions::list))
        .route("/accounts/{path}/define", get(definition::blank).post(definition::create))
        .route("/accounts/{path}/definitions/{name}", get(definition::show).post(definition::save))
        .route("/accounts/{path}/definitions/{name}/pause", post(definitions::pause))
        .route("/accounts/{path}/definitions/{name}/delete", post(definitions::delete))
        .route("/accounts/{path}/submit", get(submit::show).post(submit::send))
        .route("/workflows", get(workflows::list))
        .route("/workflows/{id}", get(workflow::show))
        .route("/workflows/{id}/log", get(log::show))
        .route("/workflows/{id}/cancel", post(workflow::cancel))
        .route("/workflows/{id}/retry", post(workflow::retry))
        .route_layer(middleware::from_fn(guard::protect))
}
