//! A workflow's own items.

use std::collections::BTreeMap;

use weir_core::WorkflowId;
use weir_core::json::Json;
use weir_core::workflow::{DESCENDANTS_MAX, Family, Workflow};

use crate::action::Action;
use crate::item::{Attributes, doc, expiry, number, text};
use crate::layout::Key;
use crate::{Error, Guard, Result, Store, listing};

/// Kept apart from the workflow, so that a change of status never pays for them.
#[derive(Clone, Copy, Debug)]
pub enum Payload {
    Input,
    Output,
}

impl Payload {
    pub(crate) fn key(self, id: WorkflowId) -> Key {
        match self {
            Self::Input => Key::attachment(id, "input"),
            Self::Output => Key::attachment(id, "output"),
        }
    }

    pub(crate) fn put(self, id: WorkflowId, value: &Json) -> Action {
        Action::put(self.key(id)).with("doc", text(value.text()))
    }
}

/// Reads the `doc` attribute of a workflow's item, as the table's stream carries it.
pub fn decode_workflow(doc: &str) -> Result<Workflow> {
    serde_json::from_str(doc)
        .map_err(|error| Error::Damaged(format!("a workflow in the stream: {error}")))
}

pub(crate) fn put(workflow: &Workflow) -> Action {
    let expires = workflow.expires_at.filter(|_| !workflow.has_attachments());
    let put = Action::put(Key::workflow(workflow.id))
        .with("doc", doc(workflow))
        .with("v", number(workflow.version));
    listing::index(put.with("expires", expires.map(expiry)), workflow)
}

pub(crate) fn if_unchanged(action: Action, workflow: &Workflow) -> Action {
    action.only_if(Guard::Workflow(workflow.id), "v = :v").value(":v", number(workflow.version))
}

pub(crate) fn add_to_family(parent: WorkflowId, change: Family) -> Option<Action> {
    let Family { unended, completed, failed, cancelled, fatal, descendants } = change;
    let amounts = [
        ("unended", unended),
        ("completions", completed),
        ("failures", failed),
        ("cancellations", cancelled),
        ("fatal", fatal),
        ("descendants", descendants),
    ];
    let add = Action::add(Key::family(parent), &amounts)?;
    if descendants <= 0 {
        return Some(add);
    }
    let has_room = "attribute_not_exists(descendants) OR descendants <= :most";
    Some(
        add.only_if(Guard::Descendants, has_room)
            .value(":most", number(DESCENDANTS_MAX - descendants)),
    )
}

impl Store {
    pub async fn workflow(&self, id: WorkflowId) -> Result<Option<Workflow>> {
        self.get(Key::workflow(id)).await?.map(|item| item.doc()).transpose()
    }

    /// Those that exist. A damaged one is logged and left out, so that it cannot hold up the rest.
    pub async fn workflows(&self, ids: Vec<WorkflowId>) -> Result<BTreeMap<WorkflowId, Workflow>> {
        let items = self.get_all(ids.into_iter().map(Key::workflow).collect()).await?;
        let read = items
            .iter()
            .filter_map(|item| item.doc().inspect_err(|error| tracing::error!(%error)).ok());
        Ok(read.map(|workflow: Workflow| (workflow.id, workflow)).collect())
    }

    pub async fn is_damaged(&self, id: WorkflowId) -> bool {
        matches!(self.workflow(id).await, Err(Error::Damaged(_)))
    }

    pub async fn payload(&self, workflow: &Workflow, kind: Payload) -> Result<Option<Json>> {
        let exists = match kind {
            Payload::Input => workflow.has_input,
            Payload::Output => workflow.has_output,
        };
        if !exists {
            return Ok(None);
        }
        self.get(kind.key(workflow.id)).await?.map(|item| item.doc()).transpose()
    }

    pub async fn family(&self, parent: WorkflowId) -> Result<Family> {
        let item = self.get(Key::family(parent)).await?.unwrap_or_default();
        Ok(Family {
            unended: item.number("unended"),
            completed: item.number("completions"),
            failed: item.number("failures"),
            cancelled: item.number("cancellations"),
            fatal: item.number("fatal"),
            descendants: item.number("descendants"),
        })
    }
}
