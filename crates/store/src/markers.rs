//! Idempotency and dedupe keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use weir_core::workflow::Workflow;
use weir_core::{Time, WorkflowId};

use crate::action::Action;
use crate::item::{Attributes, doc, expiry};
use crate::layout::Key;
use crate::{Guard, Result, Store};

/// SHA-256, in hexadecimal.
pub fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// A caller's key within its scope. It is a digest, since the text may not fit a DynamoDB key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MarkerKey(String);

impl MarkerKey {
    /// `account_created` keeps an account made again from finding the earlier one's workflows.
    pub fn idempotency(workflow: &Workflow, account_created: u64) -> Option<Self> {
        let key = workflow.idempotency_key.as_ref()?;
        Some(Self::scoped(workflow, &format!("idempotency {account_created} {key}")))
    }

    pub fn dedupe(workflow: &Workflow) -> Option<Self> {
        let key = workflow.dedupe_key.as_ref()?;
        Some(Self::scoped(workflow, &format!("dedupe {} {key}", workflow.definition)))
    }

    pub fn retry(workflow: &Workflow) -> Option<Self> {
        Some(Self::scoped(workflow, &format!("retry {}", workflow.retry_of?)))
    }

    fn scoped(workflow: &Workflow, key: &str) -> Self {
        let scope = workflow
            .parent_id()
            .map_or_else(|| workflow.account.to_string(), |parent| format!("#{parent}"));
        Self(format!("M#{}", digest(&format!("{scope} {key}"))))
    }

    fn key(&self) -> Key {
        Key::new(&self.0, "marker")
    }
}

/// The workflow that a key stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    pub workflow: WorkflowId,
    /// For an idempotency key: a digest of the body that it was first sent with.
    pub fingerprint: Option<String>,
    /// A dedupe key has none: it is released with its workflow.
    pub expires_at: Option<Time>,
}

impl Marker {
    pub fn dedupe(workflow: WorkflowId) -> Self {
        Self { workflow, fingerprint: None, expires_at: None }
    }
}

pub(crate) fn claim(key: &MarkerKey, marker: &Marker, replaced: Option<&Marker>) -> Action {
    let put = Action::put(key.key())
        .with("doc", doc(marker))
        .with("expires", marker.expires_at.map(expiry));
    match replaced {
        Some(replaced) => put.only_if(Guard::Other, "doc = :doc").value(":doc", doc(replaced)),
        None => put.only_if(Guard::Other, "attribute_not_exists(pk)"),
    }
}

pub(crate) fn release(key: &MarkerKey) -> Action {
    Action::delete(key.key())
}

impl Store {
    pub async fn markers(&self, keys: &[MarkerKey]) -> Result<BTreeMap<MarkerKey, Marker>> {
        let items = self.get_all(keys.iter().map(MarkerKey::key).collect()).await?;
        items
            .iter()
            .map(|item| {
                Ok((MarkerKey(item.text("pk").unwrap_or_default().to_owned()), item.doc()?))
            })
            .collect()
    }
}
