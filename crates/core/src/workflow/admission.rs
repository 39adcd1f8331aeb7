//! From a submit to a pending workflow.

use super::{Delay, DelayCause, Status, Workflow};
use crate::access::{Caller, Role};
use crate::config::{Config, HEIGHT_MAX};
use crate::lane::Parent;
use crate::request::Submission;
use crate::{AccountPath, Refusal, Time, WorkflowId, plan};

/// The unended descendants that one top-level workflow may have.
pub const DESCENDANTS_MAX: i64 = 10_000;

impl Workflow {
    /// The workflow that `caller` asks for, if they may submit to its account.
    pub fn requested(
        config: &Config,
        caller: &Caller,
        body: &Submission,
        id: WorkflowId,
    ) -> Result<Self, Refusal> {
        let account = body.account.as_ref().unwrap_or(caller.account());
        let parent = match caller {
            Caller::Key(grant) => {
                grant.authorize(config, account, Role::Submitter).map(|()| None)?
            }
            Caller::Worker(own) => Some(own.as_parent_of(body, account)?),
        };
        body.validate()?;
        let until = body.not_before.filter(|until| *until > id.submitted_at());
        Ok(Self {
            id,
            version: 1,
            status: Status::Pending,
            account: account.clone(),
            definition: body.definition.clone(),
            revision: config.revision(),
            parameters: body.parameters.clone(),
            priority: body.priority,
            dedupe_key: body.dedupe_key.clone(),
            idempotency_key: body.idempotency_key.clone(),
            not_before: body.not_before,
            allow_failure: body.allow_failure,
            parent,
            retry_of: None,
            has_input: body.input.is_some(),
            has_output: false,
            attempts: Vec::new(),
            delay: until.map(|until| Delay { until, cause: DelayCause::NotBefore }),
            rank: None,
            launches: 0,
            worker: None,
            seat: None,
            cascade_at: None,
            failure: None,
            ended_at: None,
            expires_at: None,
        })
    }

    /// Checks that a new workflow could be launched as things are now.
    pub fn check_launchable(&self, config: &Config, url: &str) -> Result<(), Refusal> {
        let definition = config.existing_definition(&self.account, &self.definition)?;
        self.overrides(&definition.settings, url)?;
        // A sub-workflow passes a limit that was lowered under its running family.
        if self.parent.is_none() {
            plan::check_chain_fits(config, &self.account, definition)
        } else {
            Ok(())
        }
    }

    /// False once its account is deleted, also if another has since been made under that path.
    pub fn has_its_account(&self, config: &Config) -> bool {
        config.covers(&self.account, &self.account, self.revision)
    }

    pub fn submitted_at(&self) -> Time {
        self.id.submitted_at()
    }

    pub fn check_may_start_children(&self) -> Result<(), Refusal> {
        if self.status.is_wanted() {
            return Ok(());
        }
        Err(Refusal::conflict(format!("the parent is {}, and can start no more", self.status)))
    }

    fn as_parent_of(&self, child: &Submission, account: &AccountPath) -> Result<Parent, Refusal> {
        if *account != self.account {
            return Err(Refusal::forbidden(format!(
                "account: a sub-workflow runs in its parent's, {}",
                self.account
            )));
        }
        let Some(rank) = self.rank.as_ref().filter(|rank| rank.starts.contains(&child.definition))
        else {
            return Err(Refusal::forbidden(format!(
                "definition: {} was not in the starts of {} when this workflow first started",
                child.definition, self.definition
            )));
        };
        self.check_may_start_children()?;
        let (top, depth) =
            self.parent.as_ref().map_or((self.id, 0), |parent| (parent.top, parent.depth));
        // No `starts` chain is deeper, but editing one under a running family could go on for ever.
        if depth >= HEIGHT_MAX.unsigned_abs() {
            return Err(Refusal::forbidden(format!(
                "sub-workflows nest at most {HEIGHT_MAX} levels deep"
            )));
        }
        Ok(Parent {
            id: self.id,
            definition: self.definition.clone(),
            height: rank.height,
            top,
            depth: depth + 1,
        })
    }
}
