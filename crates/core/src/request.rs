//! What callers ask for: a submit, and a list of workflows.

use serde::{Deserialize, Serialize};

use crate::json::{Json, is_default};
use crate::parameters::Parameters;
use crate::refusal::{require, require_range};
use crate::workflow::Status;
use crate::{AccountPath, Name, Refusal, Time, WorkflowId};

pub const BATCH_MAX: usize = 1000;
pub const PAGE_MAX: usize = 1000;
/// Under API Gateway's 30 s.
pub const WAIT_SECONDS_MAX: f64 = 25.0;
const KEY_CHARS_MAX: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub definition: Name,
    /// By default, the key's own account.
    #[serde(default, skip_serializing_if = "is_default")]
    pub account: Option<AccountPath>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// Any JSON value of up to 256 KiB, for the worker to read.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Json, required = false)]
    pub input: Option<Json>,
    /// Higher goes first, within the account.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(minimum = -100, maximum = 100)]
    pub priority: i64,
    /// While a workflow with this key is pending, starting or running, a submit returns that one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dedupe_key: Option<String>,
    /// The same key and body give the first workflow again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotency_key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Option<Time>,
    /// For a sub-workflow: its failure does not fail its parent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_failure: bool,
}

impl Submission {
    pub fn of(definition: Name) -> Self {
        Self {
            definition,
            account: None,
            parameters: Parameters::default(),
            input: None,
            priority: 0,
            dedupe_key: None,
            idempotency_key: None,
            not_before: None,
            allow_failure: false,
        }
    }

    /// Checks what can be checked without the configuration.
    pub fn validate(&self) -> Result<(), Refusal> {
        self.input.as_ref().map_or(Ok(()), |input| input.check_payload("input"))?;
        self.parameters.validate()?;
        require_range(self.priority, "priority", -100, 100)?;
        for (field, key) in
            [("dedupe_key", &self.dedupe_key), ("idempotency_key", &self.idempotency_key)]
        {
            let fits =
                key.as_ref().is_none_or(|key| (1..=KEY_CHARS_MAX).contains(&key.chars().count()));
            require(fits, field, format_args!("must be 1 to {KEY_CHARS_MAX} characters"))?;
        }
        Ok(())
    }

    /// Equal for two bodies that ask for the same thing in one account, however they are spelled.
    pub fn essence(&self) -> Json {
        Json::of(&Self { account: None, idempotency_key: None, ..self.clone() }).canonical()
    }
}

/// Which workflows to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WorkflowQuery {
    /// Lists this account's subtree. By default, the key's.
    pub account: Option<AccountPath>,
    pub status: Option<Status>,
    pub definition: Option<Name>,
    /// Lists this workflow's direct sub-workflows.
    pub parent: Option<WorkflowId>,
    /// The earliest `submitted_at`.
    pub since: Option<Time>,
    /// The latest `submitted_at`.
    pub until: Option<Time>,
    /// By default, 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}
