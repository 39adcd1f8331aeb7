//! Routes about the service itself.

use axum::Json;
use axum::extract::State;
use weir_core::view::{FleetStatus, Health, Identity};
use weir_engine::Engine;

use super::Answer;
use crate::extract::{Bearer, NoParameters, Query};

/// Workers and active workflows against the deployment's limits. For root's keys.
#[utoipa::path(get, path = "/v1/status", operation_id = "get_status", responses((status = 200, description = "The figures", body = FleetStatus)))]
pub async fn status(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    _: Query<NoParameters>,
) -> Answer<Json<FleetStatus>> {
    Ok(Json(engine.status(&by).await?))
}

/// The calling key's account and role.
#[utoipa::path(get, path = "/v1/me", operation_id = "get_identity", responses((status = 200, description = "The key's grant", body = Identity)))]
pub async fn identity(Bearer(by): Bearer, _: Query<NoParameters>) -> Answer<Json<Identity>> {
    let grant = by.caller.grant()?;
    Ok(Json(Identity { account: grant.account.clone(), role: grant.role }))
}

/// Answers while the API is up. It reads nothing, so that callers without a key cost nothing.
#[utoipa::path(get, path = "/v1/health", operation_id = "get_health", security(()), responses((status = 200, description = "Up", body = Health)))]
pub async fn health(State(engine): State<Engine>) -> Json<Health> {
    Json(Health {
        status: "ok".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        local: engine.settings().is_local,
    })
}
