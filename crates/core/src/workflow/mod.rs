//! A workflow as it is stored. [`lifecycle`] moves it; [`footprint`] says what it holds meanwhile.

mod admission;
pub mod footprint;
pub mod lifecycle;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::definition::Definition;
use crate::json::{Json, is_default};
use crate::lane::{Lane, Parent, Place};
use crate::ledger::Seat;
use crate::overrides::{Identity, Overrides};
use crate::parameters::Parameters;
use crate::request::Submission;
use crate::{AccountPath, LaunchId, Name, Refusal, Time, WorkflowId};

pub use admission::DESCENDANTS_MAX;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Status {
    Pending,
    Starting,
    Running,
    Cancelling,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    /// Whether the workflow is still meant to run: neither ended nor being cancelled.
    pub fn is_wanted(self) -> bool {
        matches!(self, Self::Pending | Self::Starting | Self::Running)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    pub id: WorkflowId,
    /// Rises with every write, each of which is conditional on the one before.
    pub version: u64,
    pub status: Status,
    pub account: AccountPath,
    pub definition: Name,
    /// The configuration that it was submitted under.
    pub revision: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub dedupe_key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotency_key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_failure: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<Parent>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_of: Option<WorkflowId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_input: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_output: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: Vec<Attempt>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub delay: Option<Delay>,
    /// Fixed at the first start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rank: Option<Rank>,
    /// How many launches were committed, refused ones included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub launches: u32,
    /// The worker that may be alive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker: Option<Box<Worker>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub seat: Option<Seat>,
    /// When to look next for sub-workflows that must be cancelled with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cascade_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_at: Option<Time>,
}

/// A workflow's place in `starts` chains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rank {
    #[serde(skip_serializing_if = "is_default")]
    pub height: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub starts: Vec<Name>,
}

/// Keeps a pending workflow out of its lane until a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delay {
    pub until: Time,
    pub cause: DelayCause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DelayCause {
    NotBefore,
    Retry,
    /// The definition changed, and no longer fits this workflow's parameters.
    Unlaunchable(String),
}

/// One launch, with all that is needed to send its request again and to judge its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    #[serde(serialize_with = "crate::json::without_defaults")]
    pub definition: Definition,
    /// Once set, a refusal of the first send no longer proves that nothing was launched.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resent: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Option<StopCause>,
}

/// Why weir stops a task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopCause {
    Cancelled,
    TimedOut,
    NeverStarted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    /// The ECS task's ARN, once ECS has named it.
    pub task: Option<String>,
    /// The ARN of the revision that the task ran.
    pub task_definition: Option<String>,
    pub container: String,
    pub launched_at: Time,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub reason: FailureReason,
    #[serde(default)]
    pub exit_code: Option<i32>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureReason {
    ExitCode,
    OutOfMemory,
    Timeout,
    FailedToStart,
    Interrupted,
    ChildFailed,
}

impl FailureReason {
    pub fn is_platforms_fault(self) -> bool {
        matches!(self, Self::FailedToStart | Self::Interrupted)
    }
}

impl Failure {
    pub fn new(reason: FailureReason, message: &str) -> Self {
        Self { reason, exit_code: None, message: clip_message(message) }
    }
}

pub(crate) fn clip_message(message: &str) -> String {
    crate::refusal::clip(message, 400)
}

/// The tally of a parent's direct sub-workflows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Family {
    pub unended: i64,
    pub completed: i64,
    pub failed: i64,
    pub cancelled: i64,
    /// The failed ones that were submitted without `allow_failure`.
    pub fatal: i64,
    /// On a top-level workflow: its unended descendants at every depth.
    pub descendants: i64,
}

impl Family {
    fn zip(self, other: Self, combine: fn(i64, i64) -> i64) -> Self {
        Self {
            unended: combine(self.unended, other.unended),
            completed: combine(self.completed, other.completed),
            failed: combine(self.failed, other.failed),
            cancelled: combine(self.cancelled, other.cancelled),
            fatal: combine(self.fatal, other.fatal),
            descendants: combine(self.descendants, other.descendants),
        }
    }
}

impl std::ops::AddAssign for Family {
    fn add_assign(&mut self, other: Self) {
        *self = self.zip(other, |one, other| one + other);
    }
}

impl std::ops::Sub for Family {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, |one, other| one - other)
    }
}

impl Workflow {
    pub fn parent_id(&self) -> Option<WorkflowId> {
        self.parent.as_ref().map(|parent| parent.id)
    }

    pub fn started_at(&self) -> Option<Time> {
        self.attempts.iter().find_map(|attempt| attempt.started_at)
    }

    pub fn lane(&self) -> Lane {
        Lane {
            account: self.account.clone(),
            definition: self.definition.clone(),
            parent: self.parent.clone(),
            height: self.rank.as_ref().map(|rank| rank.height),
        }
    }

    pub fn place(&self) -> Place {
        Place { priority: Reverse(self.priority), workflow: self.id }
    }

    /// Whether it is in its lane, with no delay holding it.
    pub fn is_ready(&self) -> bool {
        self.status == Status::Pending && self.delay.is_none()
    }

    /// Since when nothing but limits has kept it from starting.
    pub fn ready_since(&self) -> Option<Time> {
        let last_try = self.attempts.last().and_then(|attempt| attempt.ended_at);
        Some(self.submitted_at()).max(self.not_before).max(last_try).filter(|_| self.is_ready())
    }

    /// The table removes an expired item only days later.
    pub fn has_expired(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }

    pub fn may_have_children(&self) -> bool {
        self.rank.as_ref().is_some_and(|rank| !rank.starts.is_empty())
    }

    /// Whether its worker has exited 0, and only its sub-workflows keep it running.
    pub fn awaits_children(&self) -> bool {
        self.status == Status::Running && self.worker.is_none()
    }

    /// The launch whose worker may be alive.
    pub fn launch(&self) -> Option<LaunchId> {
        self.worker.as_ref().map(|_| LaunchId { workflow: self.id, number: self.launches })
    }

    /// The attempt whose worker may be alive.
    pub fn live_attempt(&self) -> Option<&Attempt> {
        self.worker.as_ref().and(self.attempts.last())
    }

    pub fn live_task(&self) -> Option<&str> {
        self.live_attempt()?.task.as_deref()
    }

    /// What its live or next attempt is told, if it runs `definition`.
    pub fn overrides(&self, definition: &Definition, url: &str) -> Result<Overrides, Refusal> {
        let attempt = self.attempts.len() + usize::from(self.worker.is_none());
        Overrides::new(
            definition,
            &self.parameters,
            &Identity { workflow: self.id, attempt, account: &self.account, url },
        )
    }

    /// The body that submits the same work again.
    pub fn resubmission(&self, input: Option<Json>) -> Submission {
        Submission {
            definition: self.definition.clone(),
            account: Some(self.account.clone()),
            parameters: self.parameters.clone(),
            input,
            priority: self.priority,
            dedupe_key: self.dedupe_key.clone(),
            idempotency_key: None,
            not_before: self.not_before,
            allow_failure: self.allow_failure,
        }
    }
}
