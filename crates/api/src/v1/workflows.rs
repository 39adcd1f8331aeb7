//! `/v1/workflows`.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::Deserialize;
use weir_core::access::{Caller, Role};
use weir_core::request::{BATCH_MAX, Submission, WorkflowQuery};
use weir_core::view::{BatchResult, BatchResults, LogPage, WorkflowPage, WorkflowView};
use weir_core::{Refusal, json};
use weir_engine::{Engine, LogQuery};

use super::{Answer, created_or_found, status_of};
use crate::extract::{Bearer, Body, Query, Segments};

const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    /// Each is read by itself, so that a wrong one does not refuse the rest.
    #[schema(value_type = Vec<Submission>, max_items = 1000)]
    workflows: Vec<json::Json>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// Holds the answer until the workflow has ended, for at most this many seconds.
    #[param(minimum = 0, maximum = 25)]
    wait: Option<f64>,
}

/// Submits a workflow. With a worker's token, it is a sub-workflow of the worker's own.
#[utoipa::path(post, path = "/v1/workflows", operation_id = "submit_workflow", request_body = Submission,
    params(("Idempotency-Key" = Option<String>, Header, description = "The same as the body's `idempotency_key`")),
    responses((status = 201, description = "Queued", body = WorkflowView), (status = 200, description = "A key matched this one", body = WorkflowView)))]
pub async fn submit(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    headers: HeaderMap,
    Body(body): Body,
) -> Answer<Response> {
    let mut body: Submission = body.parse()?;
    if let Some(key) = headers.get(IDEMPOTENCY_KEY) {
        let key = str::from_utf8(key.as_bytes())
            .map_err(|_| Refusal::invalid(IDEMPOTENCY_KEY, "is not UTF-8"))?;
        if body.idempotency_key.get_or_insert_with(|| key.to_owned()) != key {
            return Err(Refusal::invalid(
                "idempotency_key",
                "differs from the Idempotency-Key header",
            )
            .into());
        }
    }
    Ok(created_or_found(engine.submit(&by, body).await?))
}

/// Submits up to 1,000 workflows, and answers each as a single submit would be.
#[utoipa::path(post, path = "/v1/workflows/batch", operation_id = "submit_workflows", request_body = Batch,
    responses((status = 200, description = "One result each, in order", body = BatchResults)))]
pub async fn submit_batch(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    headers: HeaderMap,
    Body(body): Body<2>,
) -> Answer<Json<BatchResults>> {
    if let Caller::Key(grant) = &by.caller {
        grant.require(Role::Submitter)?;
    }
    // Ignoring it would let a caller believe that sending the batch again is safe.
    if headers.contains_key(IDEMPOTENCY_KEY) {
        return Err(Refusal::invalid(
            IDEMPOTENCY_KEY,
            "a batch takes an `idempotency_key` in each workflow instead",
        )
        .into());
    }
    let Batch { workflows } = body.parse()?;
    if workflows.len() > BATCH_MAX {
        return Err(Refusal::invalid(
            "workflows",
            format_args!("at most {BATCH_MAX}, not {}", workflows.len()),
        )
        .into());
    }
    let answers = engine.submit_batch(&by, workflows.iter().map(json::Json::parse).collect()).await;
    let results = answers.into_iter().map(|answer| match answer {
        Ok(saved) => BatchResult {
            status: status_of(&saved).as_u16(),
            workflow: Some(saved.value.into()),
            error: None,
        },
        Err(refusal) => {
            BatchResult { status: refusal.status, workflow: None, error: Some(refusal) }
        }
    });
    Ok(Json(BatchResults { results: results.collect() }))
}

/// Lists workflows, newest first. Follow `next` until it is null: a page can be short or empty.
#[utoipa::path(get, path = "/v1/workflows", operation_id = "list_workflows", params(WorkflowQuery),
    responses((status = 200, description = "One page", body = WorkflowPage)))]
pub async fn list(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    Query(query): Query<WorkflowQuery>,
) -> Answer<Json<WorkflowPage>> {
    Ok(Json(engine.list(&by, &query).await?))
}

/// Reads a workflow, with its input, its output and why it waits.
#[utoipa::path(get, path = "/v1/workflows/{id}", operation_id = "get_workflow", params(("id" = String, Path), Wait),
    responses((status = 200, description = "The workflow", body = WorkflowView)))]
pub async fn get(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    Query(query): Query<Wait>,
) -> Answer<Json<WorkflowView>> {
    Ok(Json(engine.get(&by, path.workflow()?, query.wait.unwrap_or(0.0)).await?))
}

/// Cancels a workflow and its unended descendants.
#[utoipa::path(post, path = "/v1/workflows/{id}/cancel", operation_id = "cancel_workflow", params(("id" = String, Path)),
    responses((status = 200, description = "Cancelling or cancelled", body = WorkflowView)))]
pub async fn cancel(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
) -> Answer<Json<WorkflowView>> {
    Ok(Json(engine.cancel(&by, path.workflow()?).await?))
}

/// Submits a failed or cancelled top-level workflow again, as a new one.
#[utoipa::path(post, path = "/v1/workflows/{id}/retry", operation_id = "retry_workflow", params(("id" = String, Path)),
    responses((status = 201, description = "The new workflow", body = WorkflowView), (status = 200, description = "The earlier retry", body = WorkflowView)))]
pub async fn retry(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
) -> Answer<Response> {
    Ok(created_or_found(engine.retry(&by, path.workflow()?).await?))
}

/// Sets the workflow's output. For its own worker's token.
#[utoipa::path(put, path = "/v1/workflows/{id}/output", operation_id = "put_output", params(("id" = String, Path)), request_body = json::Json,
    responses((status = 204, description = "Stored")))]
pub async fn put_output(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    Body(output): Body,
) -> Answer<StatusCode> {
    engine.put_output(&by, path.workflow()?, &output).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Reads an attempt's standard output and error.
#[utoipa::path(get, path = "/v1/workflows/{id}/logs", operation_id = "get_logs", params(("id" = String, Path), LogQuery),
    responses((status = 200, description = "The next lines", body = LogPage)))]
pub async fn logs(
    State(engine): State<Engine>,
    Bearer(by): Bearer,
    path: Segments,
    Query(query): Query<LogQuery>,
) -> Answer<Json<LogPage>> {
    Ok(Json(engine.logs(&by, path.workflow()?, &query).await?))
}
