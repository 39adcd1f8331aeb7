//! Matching idempotency and dedupe keys, against the table and within one round.

use std::collections::BTreeMap;
use std::time::Duration;

use weir_core::config::Config;
use weir_core::request::Submission;
use weir_core::workflow::Workflow;
use weir_core::{Code, Refusal, Time, WorkflowId};
use weir_store::{Batch, Marker, MarkerKey, Retries, digest};

use super::Request;
use crate::{Engine, Result};

/// A marker this old whose workflow is gone has outlived it. A younger one is half of a
/// transaction that is still being applied.
const OUTLIVED_AFTER: Duration = Duration::from_hours(1);

/// The keys of one request.
pub(super) struct Keys {
    /// With a digest of the body.
    idempotency: Option<(MarkerKey, String)>,
    dedupe: Option<MarkerKey>,
}

impl Keys {
    pub fn of(config: &Config, workflow: &Workflow, body: &Submission) -> Self {
        let account_created =
            config.account(workflow.account.as_str()).map_or(0, |record| record.created);
        let idempotency = MarkerKey::retry(workflow)
            .or_else(|| MarkerKey::idempotency(workflow, account_created));
        Self {
            idempotency: idempotency.map(|key| (key, digest(body.essence().text()))),
            dedupe: MarkerKey::dedupe(workflow),
        }
    }

    fn all(&self) -> impl Iterator<Item = &MarkerKey> {
        self.idempotency.iter().map(|(key, _)| key).chain(&self.dedupe)
    }
}

/// What the keys of one round stand for.
pub(super) struct KeyBook {
    markers: BTreeMap<MarkerKey, Marker>,
    workflows: BTreeMap<WorkflowId, Workflow>,
    new_keys_expire_at: Time,
}

impl KeyBook {
    pub async fn read(engine: &Engine, requests: &[&Request]) -> Result<Self> {
        let wanted: Vec<_> =
            requests.iter().flat_map(|request| request.keys.all()).cloned().collect();
        let mut retries = Retries::default();
        loop {
            let markers = engine.store.markers(&wanted).await?;
            let mut workflows = engine
                .store
                .workflows(markers.values().map(|marker| marker.workflow).collect())
                .await?;
            let now = engine.now();
            workflows.retain(|_, workflow| !workflow.has_expired(now));
            let is_settled =
                |marker: &Marker| match (workflows.get(&marker.workflow), &marker.fingerprint) {
                    (workflow, Some(_)) => {
                        workflow.is_some()
                            || now.since(marker.workflow.submitted_at()) > OUTLIVED_AFTER
                    }
                    (workflow, None) => {
                        workflow.is_some_and(|workflow| workflow.status.is_wanted())
                    }
                };
            if markers.values().all(is_settled) {
                return Ok(Self {
                    markers,
                    workflows,
                    new_keys_expire_at: now + engine.settings.retention(),
                });
            }
            retries.pause().await?;
        }
    }

    /// The earlier workflow that the request's keys stand for, if any.
    pub fn find(
        &mut self,
        config: &Config,
        Request { workflow: new, keys, .. }: &Request,
        batch: &mut Batch,
    ) -> std::result::Result<Option<Workflow>, Refusal> {
        if let Some((key, fingerprint)) = &keys.idempotency
            && let Some((marker, workflow)) = self.lookup(key)
        {
            if marker.fingerprint.as_ref() != Some(fingerprint) {
                let detail = format!(
                    "idempotency_key: it was first sent with another body, for workflow {}",
                    workflow.id
                );
                return Err(Refusal::new(Code::IdempotencyConflict, detail));
            }
            return Ok(Some(workflow.clone()));
        }
        let Some((_, twin)) = keys.dedupe.as_ref().and_then(|key| self.lookup(key)) else {
            return Ok(None);
        };
        if !twin.has_its_account(config) {
            let detail = "dedupe_key: a workflow of a deleted account of this path still has it";
            return Err(Refusal::conflict(detail));
        }
        // The twin may have another body, and is no retry of anything.
        if new.retry_of.is_some() {
            return Err(Refusal::conflict(format!(
                "dedupe_key: workflow {} has it just now; retry when that one has ended",
                twin.id
            )));
        }
        let twin = twin.clone();
        // The idempotency key must give this same answer after the twin has ended.
        self.remember(keys, twin.id, batch);
        Ok(Some(twin))
    }

    /// Gives `keys` to a new workflow. Its dedupe key is stored with it, as part of its footprint.
    pub fn claim(&mut self, keys: &Keys, workflow: &Workflow, batch: &mut Batch) {
        self.remember(keys, workflow.id, batch);
        self.markers.extend(keys.dedupe.clone().map(|key| (key, Marker::dedupe(workflow.id))));
        if keys.all().next().is_some() {
            self.workflows.insert(workflow.id, workflow.clone());
        }
    }

    fn remember(&mut self, keys: &Keys, workflow: WorkflowId, batch: &mut Batch) {
        let Some((key, fingerprint)) = keys.idempotency.clone() else { return };
        let marker = Marker {
            workflow,
            fingerprint: Some(fingerprint),
            expires_at: Some(self.new_keys_expire_at),
        };
        batch.mark(&key, &marker, self.markers.get(&key));
        self.markers.insert(key, marker);
    }

    fn lookup(&self, key: &MarkerKey) -> Option<(&Marker, &Workflow)> {
        let marker = self.markers.get(key)?;
        Some((marker, self.workflows.get(&marker.workflow)?))
    }
}
