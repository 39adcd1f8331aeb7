//! `weir cancel` and `weir retry`, which pick their workflows alike.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::{ArgGroup, Args};
use weir_core::view::WorkflowView;
use weir_core::workflow::Status;
use weir_core::{Refusal, WorkflowId};

use super::Context;
use super::list::{self, Filter};
use crate::client::Client;
use crate::{exit, parallel, term};

pub const CANCEL_EXAMPLES: &str = "Examples:
  weir cancel $ID
  weir cancel --account acme --definition transcode --dry-run
  weir cancel --status pending --until 1d --yes

A filter without --status picks the workflows that are pending, starting or running.";

pub const RETRY_EXAMPLES: &str = "Examples:
  weir retry $ID
  weir retry --definition transcode --since 2h

A filter without --status picks the failed workflows. Each prints the id of its new workflow.";

const FILTERS: [&str; 6] = ["account", "status", "definition", "parent", "since", "until"];
const PREVIEW_ROWS_MAX: usize = 10;

#[derive(Args)]
#[command(group = ArgGroup::new("selection").arg("ids").args(FILTERS).required(true).multiple(true))]
pub struct Selection {
    /// The workflows
    #[arg(value_name = "ID", conflicts_with_all = FILTERS)]
    ids: Vec<WorkflowId>,
    /// List the workflows, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Cancel,
    Retry,
}

enum Outcome {
    Done(WorkflowView),
    /// An earlier retry made this workflow.
    DoneBefore(WorkflowView),
    Refused(Refusal),
}

impl Selection {
    pub fn run(self, action: Action, context: &Context) -> Result<()> {
        let Context { client, json } = context;
        let by_filter = self.ids.is_empty();
        if !by_filter && !self.dry_run {
            return action.apply_to_all(&self.ids, by_filter, context);
        }
        let mut found = match by_filter {
            true => self.filter.find(client, action.usual_statuses(), usize::MAX)?,
            false => parallel::map(&self.ids, |&id| client.workflow(id))?,
        };
        let closed = Vec::from_iter(found.extract_if(.., |workflow| !action.is_open_to(workflow)));
        for WorkflowView { id, status, .. } in closed.iter().filter(|_| !by_filter) {
            term::remark(format!("Would leave {id} as it is: {status}."));
        }
        let plan = format!("{} {}", action.verb(), term::count(found.len(), "workflow"));
        if self.dry_run || found.is_empty() {
            list::print(&found, *json)?;
            if !found.is_empty() {
                term::remark(format!("Would {}.", plan.to_lowercase()));
            }
            return Ok(());
        }
        term::remark(preview(&found));
        if !self.yes {
            term::confirm(&format!("{plan}?"))?;
        }
        // Retries queue up in their first order. Cancels begin at the back, away from the dispatcher.
        if action == Action::Retry {
            found.reverse();
        }
        action.apply_to_all(&Vec::from_iter(found.iter().map(|each| each.id)), by_filter, context)
    }
}

/// The newest few, and a count of all by status.
fn preview(workflows: &[WorkflowView]) -> String {
    let shown = &workflows[..workflows.len().min(PREVIEW_ROWS_MAX)];
    let mut lines = list::table(shown).lines();
    if !console::colors_enabled_stderr() {
        lines = lines.iter().map(|line| console::strip_ansi_codes(line).into_owned()).collect();
    }
    if shown.len() < workflows.len() {
        let mut counts = BTreeMap::<Status, usize>::new();
        workflows.iter().for_each(|workflow| *counts.entry(workflow.status).or_default() += 1);
        let counts =
            Vec::from_iter(counts.iter().map(|(status, count)| format!("{count} {status}")));
        let more = workflows.len() - shown.len();
        lines.push(format!("... and {more} more. In all: {}", counts.join(", ")));
    }
    lines.join("\n")
}

impl Action {
    fn verb(self) -> &'static str {
        match self {
            Self::Cancel => "Cancel",
            Self::Retry => "Retry",
        }
    }

    fn past_and_present(self) -> (&'static str, &'static str) {
        match self {
            Self::Cancel => ("Cancelled", "Cancelling"),
            Self::Retry => ("Retried", "Retrying"),
        }
    }

    fn usual_statuses(self) -> &'static [Status] {
        match self {
            Self::Cancel => &[Status::Pending, Status::Starting, Status::Running],
            Self::Retry => &[Status::Failed],
        }
    }

    fn is_open_to(self, workflow: &WorkflowView) -> bool {
        match self {
            Self::Cancel => workflow.status.is_wanted(),
            Self::Retry => workflow.check_retryable().is_ok(),
        }
    }

    /// Fails only for what would go wrong with every other workflow too.
    fn apply(self, client: &Client, id: WorkflowId) -> Result<Outcome> {
        let answer = match self {
            Self::Cancel => client.cancel(id).map(|workflow| (workflow, true)),
            Self::Retry => client.retry(id),
        };
        match answer.map_err(anyhow::Error::downcast::<Refusal>) {
            Ok((workflow, true)) => Ok(Outcome::Done(workflow)),
            Ok((workflow, false)) => Ok(Outcome::DoneBefore(workflow)),
            Err(Ok(refusal)) if matches!(refusal.status, 401 | 403 | 503) => Err(refusal.into()),
            Err(Ok(refusal)) => Ok(Outcome::Refused(refusal)),
            Err(Err(error)) => Err(error),
        }
    }

    fn apply_to_all(self, ids: &[WorkflowId], by_filter: bool, context: &Context) -> Result<()> {
        let (past, present) = self.past_and_present();
        let bar = term::progress(present, ids.len());
        let outcomes =
            parallel::map(ids, |&id| self.apply(&context.client, id).inspect(|_| bar.inc(1)))?;
        drop(bar);
        let (mut workflows, mut faults, mut done) = (Vec::new(), Vec::new(), 0);
        for (id, outcome) in ids.iter().zip(outcomes) {
            done += usize::from(matches!(outcome, Outcome::Done(_)));
            match outcome {
                Outcome::Done(workflow) | Outcome::DoneBefore(workflow) => workflows.push(workflow),
                // It ended between the listing and now.
                Outcome::Refused(Refusal { status: 409, .. })
                    if by_filter && self == Self::Cancel => {}
                Outcome::Refused(refusal) => faults.push(format!("{id}: {refusal}")),
            }
        }
        if context.json {
            term::print_json_list("workflows", &workflows)?;
        } else {
            term::print_lines(workflows.iter().map(|workflow| workflow.id.to_string()))?;
        }
        let rest = match (ids.len() - done - faults.len(), self) {
            (0, _) => String::new(),
            (late, Self::Cancel) => format!("; {late} ended first"),
            (late, Self::Retry) => format!("; {late} had been retried before"),
        };
        term::remark(format!("{past} {}{rest}.", term::count(done, "workflow")));
        exit::ensure_no(faults, |refused| format!("{} refused", term::count(refused, "workflow")))
    }
}
