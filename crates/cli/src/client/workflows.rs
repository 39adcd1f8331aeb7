use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use ureq::http::{Method, StatusCode};
use weir_core::WorkflowId;
use weir_core::request::{PAGE_MAX, Submission, WAIT_SECONDS_MAX, WorkflowQuery};
use weir_core::view::{BatchResult, BatchResults, LogPage, WorkflowPage, WorkflowView};

use super::{Client, with_query};

pub fn fresh_idempotency_key() -> String {
    ulid::Ulid::generate().to_string()
}

impl Client {
    /// Harmless to send twice only if the submission has an idempotency key.
    pub fn submit(&self, submission: &Submission) -> Result<WorkflowView> {
        self.send(Method::POST, "workflows", submission)?.json()
    }

    /// Harmless to send twice only if each submission has an idempotency key.
    pub fn submit_batch(&self, workflows: &[&Submission]) -> Result<Vec<BatchResult>> {
        #[derive(Serialize)]
        struct Batch<'a> {
            workflows: &'a [&'a Submission],
        }
        let reply = self.send(Method::POST, "workflows/batch", &Batch { workflows })?;
        let BatchResults { results } = reply.json()?;
        ensure!(results.len() == workflows.len(), "the server answered only part of a batch");
        Ok(results)
    }

    pub fn workflow(&self, id: WorkflowId) -> Result<WorkflowView> {
        self.get(&format!("workflows/{id}"))
    }

    /// The workflow once it has ended, or as it is when `patience` or the server's runs out.
    pub fn workflow_within(&self, id: WorkflowId, patience: Duration) -> Result<WorkflowView> {
        let seconds = patience.as_secs_f64().min(WAIT_SECONDS_MAX);
        self.get(&format!("workflows/{id}?wait={seconds}"))
    }

    /// The newest `limit` workflows that match.
    pub fn workflows(&self, mut query: WorkflowQuery, limit: usize) -> Result<Vec<WorkflowView>> {
        let mut found = Vec::new();
        loop {
            query.limit = Some((limit - found.len()).min(PAGE_MAX));
            let page: WorkflowPage = self.get(&with_query("workflows", &query)?)?;
            found.extend(page.workflows);
            if page.next.is_none() || found.len() >= limit {
                return Ok(found);
            }
            query.cursor = page.next;
        }
    }

    pub fn cancel(&self, id: WorkflowId) -> Result<WorkflowView> {
        self.0.send(Method::POST, &format!("workflows/{id}/cancel"), Some(&[]))?.json()
    }

    /// The workflow that repeats `id`, and whether this call made it.
    pub fn retry(&self, id: WorkflowId) -> Result<(WorkflowView, bool)> {
        let reply = self.0.send(Method::POST, &format!("workflows/{id}/retry"), Some(&[]))?;
        let is_new = reply.status == StatusCode::CREATED || reply.was_resent;
        Ok((reply.json()?, is_new))
    }

    pub fn logs(&self, id: WorkflowId, attempt: usize, cursor: Option<String>) -> Result<LogPage> {
        let fields = [("attempt", Some(attempt.to_string())), ("cursor", cursor)];
        self.get(&with_query(&format!("workflows/{id}/logs"), fields)?)
    }
}
