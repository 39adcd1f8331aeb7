//! `/v1/accounts`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use weir_core::account::Account;
use weir_core::view::{AccountPage, AccountView};
use weir_engine::{Edit, Engine, PageQuery};

use super::{Answer, created_or_found};
use crate::extract::{Bearer, Body, NoParameters, Query, Segments};

/// Lists the key's subtree.
#[utoipa::path(get, path = "/v1/accounts", operation_id = "list_accounts", params(PageQuery),
    responses((status = 200, description = "One page", body = AccountPage)))]
pub async fn list(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    Query(query): Query<PageQuery>,
) -> Answer<Json<AccountPage>> {
    Ok(Json(engine.accounts(&by, &query).await?))
}

/// Reads an account, with its subtree's usage.
#[utoipa::path(get, path = "/v1/accounts/{path}", operation_id = "get_account", params(("path" = String, Path)),
    responses((status = 200, description = "The account", body = AccountView)))]
pub async fn get(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    _: Query<NoParameters>,
) -> Answer<Json<AccountView>> {
    Ok(Json(engine.account(&by, &path.account()?).await?))
}

/// Creates or replaces an account. Its parent must exist.
#[utoipa::path(put, path = "/v1/accounts/{path}", operation_id = "put_account", params(("path" = String, Path)), request_body = Account,
    responses((status = 201, description = "Created", body = AccountView), (status = 200, description = "Replaced", body = AccountView)))]
pub async fn put(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    Body(body): Body,
) -> Answer<Response> {
    Ok(created_or_found(engine.save_account(&by, &path.account()?, &Edit::Replace(body)).await?))
}

/// Changes an account by a JSON merge patch.
#[utoipa::path(patch, path = "/v1/accounts/{path}", operation_id = "patch_account", params(("path" = String, Path)),
    request_body(content((Account = "application/json"), (Account = "application/merge-patch+json"))),
    responses((status = 200, description = "Changed", body = AccountView)))]
pub async fn patch(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    Body(body): Body,
) -> Answer<Json<AccountView>> {
    Ok(Json(engine.save_account(&by, &path.account()?, &Edit::Patch(body)).await?.value))
}

/// Deletes an account with its keys and definitions, if it has no sub-accounts or unended workflows.
#[utoipa::path(delete, path = "/v1/accounts/{path}", operation_id = "delete_account", params(("path" = String, Path)),
    responses((status = 204, description = "Deleted")))]
pub async fn delete(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
) -> Answer<StatusCode> {
    engine.delete_account(&by, &path.account()?).await?;
    Ok(StatusCode::NO_CONTENT)
}
