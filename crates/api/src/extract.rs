//! Reading a request's parts, with a problem response for each way that they can be wrong.

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::{header, request::Parts};
use futures::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use weir_core::json::Json;
use weir_core::{AccountPath, Code, Name, Refusal, WorkflowId};
use weir_engine::{Engine, Principal};

use crate::Problem;

/// An oversized body is read on and dropped, or a client that is still sending would see a broken
/// connection in place of its 413.
const DISCARDED_BYTES_MAX: usize = 64 << 20;

/// The caller that the `Authorization` header names.
pub struct Bearer(pub Principal);

impl FromRequestParts<Engine> for Bearer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Problem> {
        let credentials = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Err(Refusal::new(
                Code::Unauthorized,
                "send a key in the header `Authorization: Bearer KEY`",
            )
            .into());
        };
        let by = engine.authenticate(token.trim()).await?;
        // No write takes a query, and one that ignored `?dry_run` would do harm.
        let query = parts.uri.query().filter(|_| !parts.method.is_safe()).unwrap_or_default();
        if let Some((name, _)) = form_urlencoded::parse(query.as_bytes()).next() {
            return Err(Refusal::invalid(&name, "this route takes no query parameters").into());
        }
        Ok(Self(by))
    }
}

/// A JSON body of at most `MIB` mebibytes.
pub struct Body<const MIB: usize = 1>(pub Json);

impl<const MIB: usize, S: Sync> FromRequest<S> for Body<MIB> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let (mut chunks, mut body, mut size) =
            (request.into_body().into_data_stream(), Vec::new(), 0);
        while size <= DISCARDED_BYTES_MAX
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|_| Refusal::new(Code::NotJson, "the body was cut off"))?;
            size += chunk.len();
            if size <= MIB << 20 {
                body.extend_from_slice(&chunk);
            }
        }
        if size > body.len() {
            let detail = format!("the body is over the limit of {MIB} MiB");
            return Err(Refusal::new(Code::TooLarge, detail).into());
        }
        Ok(Self(Json::read(&body)?))
    }
}

/// The query string. An empty value counts as none, as a form sends it.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let given =
            Vec::from_iter(pairs.filter(|pair| !matches!(pair.split_once('='), Some((_, "")))))
                .join("&");
        let query = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(
            form_urlencoded::parse(given.as_bytes()),
        ));
        Ok(Self(query.map_err(|error| Refusal::unreadable(error.path(), error.inner()))?))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParameters {}

/// The parameters in a route's path.
pub struct Segments {
    params: RawPathParams,
    /// A malformed name is a wrong value where it would be made, and elsewhere just not there.
    creates: bool,
}

impl<S: Send + Sync> FromRequestParts<S> for Segments {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let params = RawPathParams::from_request_parts(parts, state).await;
        let params = params.map_err(|_| Refusal::new(Code::NotFound, "the path is not UTF-8"))?;
        Ok(Self { params, creates: parts.method == axum::http::Method::PUT })
    }
}

impl Segments {
    pub fn text(&self, key: &str) -> &str {
        self.params.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value)
    }

    pub fn workflow(&self) -> Result<WorkflowId, Refusal> {
        self.text("id").parse().map_err(|cause| Refusal::not_found("workflow", cause))
    }

    pub fn account(&self) -> Result<AccountPath, Refusal> {
        self.text("path").parse().map_err(|cause| self.malformed("path", "account", cause))
    }

    pub fn definition(&self) -> Result<Name, Refusal> {
        self.text("name").parse().map_err(|cause| self.malformed("name", "definition", cause))
    }

    fn malformed(&self, field: &str, kind: &str, cause: String) -> Refusal {
        if self.creates { Refusal::invalid(field, cause) } else { Refusal::not_found(kind, cause) }
    }
}
