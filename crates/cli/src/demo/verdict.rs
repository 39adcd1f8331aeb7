//! Each limit that the server has, beside the peak that the workers recorded.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use console::style;
use serde::Serialize;
use weir_core::account::Account;
use weir_core::definition::Definition;
use weir_core::request::WorkflowQuery;
use weir_core::view::WorkflowView;
use weir_core::workflow::Status;
use weir_core::{AccountPath, Name, Time, bound};

use super::record::{Event, Run, peak, starts};
use super::story::{LATECOMER, RIVALS, WORKER_CAP};
use crate::client::Client;
use crate::snapshot::Snapshot;
use crate::term::{self, Table};

#[derive(Serialize)]
pub struct Verdict {
    pub passed: bool,
    limits: Vec<Limit>,
    workflows: usize,
    completed_once: usize,
    /// These vary with the machine's load, so they are told and not judged.
    observations: Vec<String>,
}

#[derive(Serialize)]
struct Limit {
    name: String,
    limit: u64,
    peak: u64,
    held: bool,
}

impl Limit {
    fn new(name: String, limit: i64, peak: u64) -> Option<Self> {
        bound(limit).map(|limit| Self { name, limit, peak, held: peak <= limit })
    }
}

impl Verdict {
    pub fn new(client: &Client, events: &[Event]) -> Result<Self> {
        let mut settings = Snapshot::load(client, client.grant()?)?;
        settings.load_definitions(client, |_| true)?;
        let workflows = client.workflows(WorkflowQuery::default(), usize::MAX)?;
        let cap = Limit::new("all workers".into(), WORKER_CAP, peak(events, |_| true));
        let of_accounts = settings
            .accounts
            .iter()
            .flat_map(|(path, account)| account_limits(path, account, events));
        let of_definitions = settings.definitions.iter().flat_map(|((owner, name), definition)| {
            definition_limits(owner, name, definition, events)
        });
        let limits: Vec<_> = cap.into_iter().chain(of_accounts).chain(of_definitions).collect();
        let completed_once = completed_once(&workflows, events);
        let observations =
            [shares(events), latecomer(&workflows, events), families(&workflows, events)];
        Ok(Self {
            passed: limits.iter().all(|limit| limit.held) && completed_once == workflows.len(),
            limits,
            workflows: workflows.len(),
            completed_once,
            observations: observations.into_iter().flatten().collect(),
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let mut table = Table::with_header(["AT ONCE", "LIMIT", "PEAK", ""]);
        for Limit { name, limit, peak, held } in &self.limits {
            let result = if *held { style("held").green() } else { style("BROKEN").red().bold() };
            table.row([name.clone(), limit.to_string(), peak.to_string(), result.to_string()]);
        }
        let heading = style("What the workers themselves recorded:").bold();
        let Self { completed_once, workflows, .. } = self;
        let tally =
            format!("{completed_once} of {workflows} workflows ran exactly once and completed.");
        let tally = match self.passed {
            true => style(format!("All limits held. {tally}")).green(),
            false => style(tally).red(),
        };
        let observations = self.observations.join("\n");
        vec![format!("\n{heading}\n\n{table}\n\n{observations}\n\n{}", tally.bold())]
    }
}

fn account_limits(
    path: &AccountPath,
    Account { limits, .. }: &Account,
    events: &[Event],
) -> Vec<Limit> {
    let within = |what: &str, limit, counts: &dyn Fn(&Run) -> bool| {
        let peak = peak(events, |run| path.contains(&run.account) && counts(run));
        Limit::new(format!("{path}: {what}"), limit, peak)
    };
    let total = within("workflows", limits.concurrent_workflows, &|run| run.parent.is_none());
    let workers = within("workers", limits.max_workers, &|_| true);
    let system = limits.system_workflows.iter().map(|(name, limit)| {
        within(&format!("system workflow {name}"), *limit, &|run| run.definition == *name)
    });
    [total, workers].into_iter().chain(system).flatten().collect()
}

fn definition_limits(
    owner: &AccountPath,
    name: &Name,
    definition: &Definition,
    events: &[Event],
) -> Vec<Limit> {
    let is_of_it = |run: &Run| run.definition == *name && owner.contains(&run.account);
    let own =
        Limit::new(format!("{owner}: its own {name}"), definition.limit, peak(events, is_of_it));
    let parents = starts(events).filter(|start| is_of_it(&start.run));
    let children =
        parents.map(|parent| peak(events, |run| run.parent == Some(parent.run.id))).max();
    let label = format!("{owner}: children of one {name}");
    let children = Limit::new(label, definition.max_parallel_children, children.unwrap_or(0));
    own.into_iter().chain(children).collect()
}

fn completed_once(workflows: &[WorkflowView], events: &[Event]) -> usize {
    let mut runs = BTreeMap::<_, usize>::new();
    starts(events).for_each(|start| *runs.entry(start.run.id).or_default() += 1);
    let is_good =
        |each: &&WorkflowView| each.status == Status::Completed && runs.get(&each.id) == Some(&1);
    workflows.iter().filter(is_good).count()
}

fn first_start(events: &[Event], tenant: &str) -> Option<Time> {
    starts(events).find(|start| start.run.account.tenant() == tenant).map(|start| start.at)
}

/// The rivals' worker time while they were alone, and both had a backlog.
fn shares(events: &[Event]) -> Option<String> {
    let until = first_start(events, LATECOMER)?;
    let [heavy, light] = RIVALS.map(|tenant| {
        let own = events.iter().filter(|event| event.run.account.tenant() == tenant);
        // A start adds the time that remained, and its end takes back what was not used.
        own.map(|event| {
            until.since(event.at).as_secs_f64() * if event.is_start { 1.0 } else { -1.0 }
        })
        .sum::<f64>()
    });
    Some(format!(
        "Weights:    {} got {:.1} times the worker time of {}.",
        RIVALS[0],
        heavy / light,
        RIVALS[1]
    ))
}

fn latecomer(workflows: &[WorkflowView], events: &[Event]) -> Option<String> {
    let own = workflows.iter().filter(|each| each.account.tenant() == LATECOMER);
    let (arrived, started) =
        (own.map(|each| each.submitted_at).min()?, first_start(events, LATECOMER)?);
    let passed = starts(events)
        .filter(|start| start.at > started && RIVALS.contains(&start.run.account.tenant()));
    let waited = term::duration(started.since(arrived));
    Some(format!(
        "Latecomer:  {LATECOMER} started after {waited}, ahead of {} older workflows.",
        passed.count()
    ))
}

fn families(workflows: &[WorkflowView], events: &[Event]) -> Option<String> {
    let parents: BTreeSet<_> = workflows.iter().filter_map(|each| each.parent).collect();
    let peak = peak(events, |run| parents.contains(&run.id));
    let text = format!(
        "Families:   at most {peak} of {} parents ran at once, which left room for children.",
        parents.len()
    );
    (peak > 0).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use weir_core::WorkflowId;

    #[test]
    fn an_overlap_anywhere_in_the_subtree_breaks_a_limit() {
        let mut account = Account::default();
        account.limits.concurrent_workflows = 1;
        let held = |events: [(&str, bool); 4]| {
            let events = events.map(|(account, is_start)| {
                let (account, definition) = (account.parse().unwrap(), "job".parse().unwrap());
                let run = Run { id: WorkflowId::MIN, account, definition, parent: None };
                Event { at: Time::default(), is_start, run }
            });
            account_limits(&"acme".parse().unwrap(), &account, &events)[0].held
        };
        assert!(held([("acme", true), ("acme", false), ("acme.a", true), ("acme.a", false)]));
        assert!(held([("acme", true), ("other", true), ("acme", false), ("other", false)]));
        assert!(!held([("acme", true), ("acme.a", true), ("acme", false), ("acme.a", false)]));
    }
}
