//! `/v1/accounts/{path}/definitions`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use weir_core::definition::Definition;
use weir_core::view::{DefinitionPage, DefinitionView};
use weir_engine::{Edit, Engine, PageQuery};

use super::{Answer, created_or_found};
use crate::extract::{Bearer, Body, NoParameters, Query, Segments};

/// Lists an account's own and inherited definitions.
#[utoipa::path(get, path = "/v1/accounts/{path}/definitions", operation_id = "list_definitions", params(("path" = String, Path), PageQuery),
    responses((status = 200, description = "One page", body = DefinitionPage)))]
pub async fn list(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    Query(query): Query<PageQuery>,
) -> Answer<Json<DefinitionPage>> {
    Ok(Json(engine.definitions(&by, &path.account()?, &query)?))
}

/// Reads an own or inherited definition.
#[utoipa::path(get, path = "/v1/accounts/{path}/definitions/{name}", operation_id = "get_definition",
    params(("path" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "The definition", body = DefinitionView)))]
pub async fn get(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    _: Query<NoParameters>,
) -> Answer<Json<DefinitionView>> {
    Ok(Json(engine.definition(&by, &path.account()?, &path.definition()?)?))
}

/// Creates or replaces a definition.
#[utoipa::path(put, path = "/v1/accounts/{path}/definitions/{name}", operation_id = "put_definition",
    params(("path" = String, Path), ("name" = String, Path)), request_body = Definition,
    responses((status = 201, description = "Created", body = DefinitionView), (status = 200, description = "Replaced", body = DefinitionView)))]
pub async fn put(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    Body(body): Body,
) -> Answer<Response> {
    Ok(created_or_found(
        engine
            .save_definition(&by, &path.account()?, &path.definition()?, &Edit::Replace(body))
            .await?,
    ))
}

/// Changes a definition by a JSON merge patch.
#[utoipa::path(patch, path = "/v1/accounts/{path}/definitions/{name}", operation_id = "patch_definition",
    params(("path" = String, Path), ("name" = String, Path)),
    request_body(content((Definition = "application/json"), (Definition = "application/merge-patch+json"))),
    responses((status = 200, description = "Changed", body = DefinitionView)))]
pub async fn patch(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    Body(body): Body,
) -> Answer<Json<DefinitionView>> {
    Ok(Json(
        engine
            .save_definition(&by, &path.account()?, &path.definition()?, &Edit::Patch(body))
            .await?
            .value,
    ))
}

/// Deletes a definition that no unended workflow or `starts` list depends on.
#[utoipa::path(delete, path = "/v1/accounts/{path}/definitions/{name}", operation_id = "delete_definition",
    params(("path" = String, Path), ("name" = String, Path)),
    responses((status = 204, description = "Deleted")))]
pub async fn delete(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
) -> Answer<StatusCode> {
    engine.delete_definition(&by, &path.account()?, &path.definition()?).await?;
    Ok(StatusCode::NO_CONTENT)
}
