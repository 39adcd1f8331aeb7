use anyhow::Result;
use clap::Args;
use console::{style, truncate_str};
use weir_core::WorkflowId;
use weir_core::json::Json;
use weir_core::view::{Children, WorkflowView};
use weir_core::workflow::{Attempt, Failure, Status};

use super::Context;
use crate::term::{self, Table, harmless};

/// `--json` has the whole of a longer input or output.
const PAYLOAD_WIDTH_MAX: usize = 1000;

/// Show one workflow: why it waits, its attempts, its output
#[derive(Args)]
#[command(after_help = "Examples:
  weir show $ID
  weir show $ID --json | jq .output")]
pub struct Show {
    /// The workflow
    id: WorkflowId,
}

impl Show {
    pub fn run(self, Context { client, json }: &Context) -> Result<()> {
        let workflow = client.workflow(self.id)?;
        if *json {
            return term::print_json(&workflow);
        }
        term::print(fields(&workflow))?;
        if workflow.attempts.is_empty() {
            return Ok(());
        }
        term::print(format!("\n{}", attempts(&workflow.attempts)))
    }
}

fn fields(workflow: &WorkflowView) -> Table {
    let waiting = workflow.waiting.as_ref();
    let is_set = |text: &String| !text.is_empty();
    let rows = [
        ("id", Some(workflow.id.to_string())),
        ("status", Some(status(workflow.status))),
        ("waiting", waiting.map(|w| format!("{}: {}", w.reason, harmless(&w.message)))),
        ("position", waiting.and_then(|w| w.position).map(|position| position.to_string())),
        ("failure", workflow.failure.as_ref().map(failure)),
        ("account", Some(workflow.account.to_string())),
        ("definition", Some(workflow.definition.to_string())),
        ("parameters", Some(Vec::from_iter(parameters(workflow)).join(" ")).filter(is_set)),
        ("priority", (workflow.priority != 0).then(|| workflow.priority.to_string())),
        ("dedupe key", workflow.dedupe_key.as_deref().map(harmless)),
        ("parent", workflow.parent.map(|id| id.to_string())),
        ("children", workflow.children.map(children).filter(is_set)),
        ("retry of", workflow.retry_of.map(|id| id.to_string())),
        ("submitted", Some(term::local_time(workflow.submitted_at))),
        ("not before", workflow.not_before.map(term::local_time)),
        ("started", workflow.started_at.map(term::local_time)),
        ("ended", workflow.ended_at.map(term::local_time)),
        ("input", workflow.input.as_ref().map(payload)),
        ("output", workflow.output.as_ref().map(payload)),
    ];
    let mut table = Table::default();
    for (name, value) in rows {
        value.inspect(|value| table.field(name, value));
    }
    table
}

fn attempts(attempts: &[Attempt]) -> Table {
    let mut table = Table::with_header(["ATTEMPT", "LAUNCHED", "RAN", "TASK", "FAILURE"]);
    for (number, attempt) in (1_usize..).zip(attempts) {
        let ran = attempt.started_at.map(|at| attempt.ended_at.unwrap_or_else(term::now).since(at));
        let task_id = attempt.task.as_deref().and_then(|arn| arn.rsplit('/').next());
        table.row([
            number.to_string(),
            term::local_time(attempt.launched_at),
            term::or_dash(ran.map(term::duration)),
            term::or_dash(task_id.map(harmless)),
            term::or_dash(attempt.failure.as_ref().map(failure)),
        ]);
    }
    table
}

pub fn status(status: Status) -> String {
    let text = style(status);
    match status {
        Status::Pending => text.yellow(),
        Status::Starting | Status::Running => text.cyan(),
        Status::Completed => text.green(),
        Status::Failed => text.red(),
        Status::Cancelling | Status::Cancelled => text.dim(),
    }
    .to_string()
}

/// The status without colour, and why it is so.
pub fn state(workflow: &WorkflowView) -> String {
    let waiting = workflow.waiting.as_ref().map(|waiting| harmless(&waiting.message));
    match workflow.failure.as_ref().map(failure).or(waiting) {
        Some(why) => format!("{}: {why}", workflow.status),
        None => workflow.status.to_string(),
    }
}

/// A failure in a word or two.
pub fn cause(failure: &Failure) -> String {
    match failure.exit_code {
        Some(code) => format!("{} {code}", failure.reason),
        None => failure.reason.to_string(),
    }
}

fn failure(failure: &Failure) -> String {
    format!("{} ({})", harmless(&failure.message), failure.reason)
}

pub fn parameters(workflow: &WorkflowView) -> impl Iterator<Item = String> {
    workflow.parameters.texts().map(|(name, value)| harmless(&format!("{name}={value}")))
}

fn children(children: Children) -> String {
    let counts = children.by_status().map(|(of, count)| format!("{count} {}", status(of)));
    Vec::from_iter(counts).join(", ")
}

fn payload(json: &Json) -> String {
    truncate_str(&harmless(json.compact().text()), PAYLOAD_WIDTH_MAX, "… (see --json)").into_owned()
}
