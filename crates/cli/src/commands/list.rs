use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;
use console::truncate_str;
use weir_core::request::WorkflowQuery;
use weir_core::view::WorkflowView;
use weir_core::workflow::Status;
use weir_core::{AccountPath, Name, Time, WorkflowId};

use super::{Context, show};
use crate::client::Client;
use crate::term::{self, Table};
use crate::values;

const DETAIL_WIDTH_MAX: usize = 48;

/// List workflows, newest first
#[derive(Args)]
#[command(after_help = "Examples:
  weir list --account acme --status pending
  weir list --status failed,cancelled --since 2h --all")]
pub struct List {
    /// How many to list
    #[arg(short = 'n', long, default_value = "50")]
    limit: NonZeroUsize,
    /// List every match
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// In this account, or below it
    #[arg(short, long)]
    account: Option<AccountPath>,
    /// With one of these statuses
    #[arg(short, long, value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = values::one_of::<Status>())]
    status: Vec<Status>,
    /// Of this definition
    #[arg(short, long, value_name = "NAME")]
    definition: Option<Name>,
    /// Direct sub-workflows of this one
    #[arg(long, value_name = "ID")]
    parent: Option<WorkflowId>,
    /// Submitted since this time, or within this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = values::past_time)]
    since: Option<Time>,
    /// Submitted until this time, or until this long ago
    #[arg(long, value_name = "TIME", value_parser = values::past_time)]
    until: Option<Time>,
}

impl List {
    pub fn run(self, Context { client, json }: &Context) -> Result<()> {
        let limit = if self.all { usize::MAX } else { self.limit.get() };
        // One more than is shown tells whether there are more.
        let mut workflows = self.filter.find(client, &[], limit.saturating_add(1))?;
        let has_more = workflows.len() > limit;
        workflows.truncate(limit);
        print(&workflows, *json)?;
        if has_more {
            term::remark(format!("These are the newest {limit}; --limit or --all lists more."));
        }
        Ok(())
    }
}

impl Filter {
    /// The newest matches. Without `--status`, those of `usual_statuses`, or of all if that is empty.
    pub fn find(
        &self,
        client: &Client,
        usual_statuses: &[Status],
        limit: usize,
    ) -> Result<Vec<WorkflowView>> {
        let statuses = if self.status.is_empty() { usual_statuses } else { &self.status };
        let mut statuses: Vec<_> = statuses.iter().copied().map(Some).collect();
        // In the order of a workflow's life, so that one that moves on meanwhile is not missed.
        statuses.sort();
        statuses.resize(statuses.len().max(1), None);
        let mut found = BTreeMap::new();
        for status in statuses {
            let query = WorkflowQuery {
                account: self.account.clone(),
                status,
                definition: self.definition.clone(),
                parent: self.parent,
                since: self.since,
                until: self.until,
                ..WorkflowQuery::default()
            };
            let workflows = client.workflows(query, limit)?;
            found.extend(workflows.into_iter().map(|workflow| (Reverse(workflow.id), workflow)));
        }
        Ok(found.into_values().take(limit).collect())
    }
}

pub fn print(workflows: &[WorkflowView], json: bool) -> Result<()> {
    if json {
        return term::print_json_list("workflows", workflows);
    }
    if workflows.is_empty() {
        term::remark("No workflows match.");
        return Ok(());
    }
    term::print(table(workflows))
}

pub fn table(workflows: &[WorkflowView]) -> Table {
    let now = term::now();
    let mut table =
        Table::with_header(["ID", "STATUS", "ACCOUNT", "DEFINITION", "AGE", "RAN", "DETAIL"]);
    for workflow in workflows {
        let ran = workflow.started_at.map(|start| workflow.ended_at.unwrap_or(now).since(start));
        let failure = workflow.failure.iter().map(|failure| format!("({})", show::cause(failure)));
        let detail = Vec::from_iter(failure.chain(show::parameters(workflow))).join(" ");
        table.row([
            workflow.id.to_string(),
            show::status(workflow.status),
            workflow.account.to_string(),
            workflow.definition.to_string(),
            term::duration(now.since(workflow.submitted_at)),
            term::or_dash(ran.map(term::duration)),
            truncate_str(&detail, DETAIL_WIDTH_MAX, "…").into_owned(),
        ]);
    }
    table
}
