//! What callers read: the answers of the API, and the details of events.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::Role;
use crate::account::Account;
use crate::config::DefinitionRecord;
use crate::definition::Definition;
use crate::json::Json;
use crate::ledger::{Holding, Slot};
use crate::parameters::Parameters;
use crate::plan::Waiting;
use crate::workflow::{Attempt, Failure, Family, Status, Workflow};
use crate::{AccountPath, Name, Refusal, Time, WorkflowId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Workflow)]
pub struct WorkflowView {
    pub id: WorkflowId,
    pub status: Status,
    /// Rises with every change.
    pub version: u64,
    pub account: AccountPath,
    pub definition: Name,
    pub parameters: Parameters,
    pub priority: i64,
    pub dedupe_key: Option<String>,
    pub idempotency_key: Option<String>,
    pub not_before: Option<Time>,
    pub allow_failure: bool,
    pub parent: Option<WorkflowId>,
    pub retry_of: Option<WorkflowId>,
    pub submitted_at: Time,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub attempts: Vec<Attempt>,
    pub failure: Option<Failure>,
    /// Left out of lists, batches and events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Json, required = false)]
    pub input: Option<Json>,
    /// Left out of lists, batches and events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Json, required = false)]
    pub output: Option<Json>,
    /// On reading one pending workflow.
    #[serde(default)]
    pub waiting: Option<Waiting>,
    /// On reading one parent.
    #[serde(default)]
    pub children: Option<Children>,
}

impl From<Workflow> for WorkflowView {
    fn from(workflow: Workflow) -> Self {
        Self {
            parent: workflow.parent_id(),
            submitted_at: workflow.submitted_at(),
            started_at: workflow.started_at(),
            id: workflow.id,
            status: workflow.status,
            version: workflow.version,
            account: workflow.account,
            definition: workflow.definition,
            parameters: workflow.parameters,
            priority: workflow.priority,
            dedupe_key: workflow.dedupe_key,
            idempotency_key: workflow.idempotency_key,
            not_before: workflow.not_before,
            allow_failure: workflow.allow_failure,
            retry_of: workflow.retry_of,
            ended_at: workflow.ended_at,
            attempts: workflow.attempts,
            failure: workflow.failure,
            input: None,
            output: None,
            waiting: None,
            children: None,
        }
    }
}

impl WorkflowView {
    pub fn check_retryable(&self) -> Result<(), Refusal> {
        let Self { id, status, .. } = self;
        let cause = match status {
            _ if self.parent.is_some() => "a sub-workflow; retry its top-level one".into(),
            Status::Failed | Status::Cancelled => return Ok(()),
            _ => format!("{status}, not failed or cancelled"),
        };
        Err(Refusal::conflict(format!("workflow {id} is {cause}")))
    }

    /// Shows both payloads, as null where there is none.
    pub fn with_payloads(self, input: Option<Json>, output: Option<Json>) -> Self {
        let [input, output] =
            [input, output].map(|payload| payload.or_else(|| Some(Json::of(&()))));
        Self { input, output, ..self }
    }
}

/// A parent's direct sub-workflows, counted by status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Children {
    pub pending: i64,
    pub starting: i64,
    pub running: i64,
    pub cancelling: i64,
    pub completed: i64,
    pub failed: i64,
    pub cancelled: i64,
}

impl Children {
    /// From the parent's tally and its children's `slots`, which may be a moment older.
    pub fn count<'a>(family: Family, slots: impl Iterator<Item = &'a Slot>) -> Self {
        let Family { unended, completed, failed, cancelled, .. } = family;
        let mut children =
            Self { pending: unended, completed, failed, cancelled, ..Self::default() };
        for slot in slots.take(unended.try_into().unwrap_or(0)) {
            children.pending -= 1;
            match slot.holds {
                Holding::Worker => children.cancelling += 1,
                _ if slot.running => children.running += 1,
                _ => children.starting += 1,
            }
        }
        children
    }

    /// The counts that are not zero.
    pub fn by_status(self) -> impl Iterator<Item = (Status, i64)> {
        let counts = [
            (Status::Pending, self.pending),
            (Status::Starting, self.starting),
            (Status::Running, self.running),
            (Status::Cancelling, self.cancelling),
            (Status::Completed, self.completed),
            (Status::Failed, self.failed),
            (Status::Cancelled, self.cancelled),
        ];
        counts.into_iter().filter(|(_, count)| *count > 0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkflowPage {
    pub workflows: Vec<WorkflowView>,
    /// The cursor of the next page. A page can be short, or empty, and still have one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BatchResults {
    pub results: Vec<BatchResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BatchResult {
    /// What a single submit would have answered.
    pub status: u16,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<WorkflowView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Refusal>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogPage {
    pub lines: Vec<LogLine>,
    /// Null once the attempt has ended and all is read.
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    pub at: Time,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AccountView {
    pub path: AccountPath,
    #[serde(flatten)]
    pub settings: Account,
    pub usage: AccountUsage,
}

/// Each figure covers the account's subtree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AccountUsage {
    pub pending: u64,
    /// Slots held.
    pub workers: u64,
    /// What counts toward the limit of that name.
    pub concurrent_workflows: u64,
    /// What counts toward `max_active`.
    pub active: u64,
    /// What counts toward each system workflow limit that the account has.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub system_workflows: BTreeMap<Name, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AccountPage {
    /// Each account comes just before its subtree.
    pub accounts: Vec<AccountView>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DefinitionView {
    pub name: Name,
    /// The owner.
    pub account: AccountPath,
    #[serde(flatten)]
    pub settings: Definition,
}

impl From<&DefinitionRecord> for DefinitionView {
    fn from(record: &DefinitionRecord) -> Self {
        Self {
            name: record.name.clone(),
            account: record.owner.clone(),
            settings: Definition::clone(&record.settings),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DefinitionPage {
    pub definitions: Vec<DefinitionView>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    #[serde(deserialize_with = "crate::json::variant")]
    pub role: Role,
    /// A label of up to 200 characters.
    #[serde(default)]
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Key)]
pub struct KeyView {
    pub id: String,
    pub account: AccountPath,
    pub role: Role,
    pub name: String,
    pub created_at: Time,
    /// Shown once, when the key is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyPage {
    pub keys: Vec<KeyView>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub status: String,
    pub version: String,
    /// Whether this is `weir dev`, whose workers are local processes.
    pub local: bool,
}

/// The calling key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub account: AccountPath,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct FleetStatus {
    pub workers: WorkerStatus,
    pub active: ActiveStatus,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkerStatus {
    pub in_use: u64,
    /// The worker cap; 0 is none.
    pub max: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct ActiveStatus {
    pub count: u64,
    /// The admission ceiling; 0 is none.
    pub max: u64,
}

/// A lane's ready workflows, and what holds them back.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Holdup {
    pub account: AccountPath,
    pub definition: Name,
    pub pending: u64,
    pub waiting: Waiting,
}
