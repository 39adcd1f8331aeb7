//! Sending many submissions in batches, and waiting out full ceilings.

use std::collections::{BTreeMap, VecDeque};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use weir_core::json::Json;
use weir_core::view::{BatchResult, WorkflowView};
use weir_core::{AccountPath, Code, Refusal, backoff};

use super::lines::Line;
use crate::commands::Context;
use crate::term;

/// Well under the API's 1,000 lines and 2 MiB, so that a batch is answered within seconds.
const BATCH_LINES_MAX: usize = 500;
const BATCH_BYTES_MAX: usize = 1 << 20;
/// What is offered to a ceiling that took nothing last time.
const BATCH_LINES_MIN: usize = 16;
const PAUSE_FIRST: Duration = Duration::from_millis(50);
const PAUSE_LONGEST: Duration = Duration::from_secs(2);
/// A full ceiling is waited out for ever, but not a server that cannot write.
const FAILED_ROUNDS_MAX: u32 = 5;

type Outcome = Result<WorkflowView, Refusal>;

/// Sends every line until it is taken or refused for good, and prints the ids in the file's order.
pub fn all(context: &Context, lines: &[Line]) -> Result<Vec<Outcome>> {
    let bar = term::progress("Submitting", lines.len());
    let mut sender = Sender {
        context,
        lines,
        batch_lines: BATCH_LINES_MAX,
        settled: BTreeMap::new(),
        printed: Vec::new(),
    };
    let mut unsent: VecDeque<usize> = (0..lines.len()).collect();
    let (mut fruitless_rounds, mut failed_rounds, mut has_told) = (0, 0, false);
    loop {
        let unsent_before = unsent.len();
        let mut round = Round::default();
        while !unsent.is_empty() {
            let batch = sender.next_batch(&mut unsent, &mut round);
            bar.inc(sender.send(&batch, &mut round)? as u64);
            bar.suspend(|| sender.print_settled())?;
        }
        let Some(cause) = round.full.values().max_by_key(|refusal| refusal.status) else {
            return Ok(sender.printed);
        };
        let has_progressed = round.deferred.len() < unsent_before;
        let has_failed = cause.code == Code::Unavailable;
        failed_rounds = if has_failed && !has_progressed { failed_rounds + 1 } else { 0 };
        ensure!(failed_rounds <= FAILED_ROUNDS_MAX, cause.clone());
        if !has_failed && !std::mem::replace(&mut has_told, true) {
            let cause = term::harmless(&cause.detail);
            bar.suspend(|| term::remark(format!("Waiting for room: {cause}")));
        }
        round.deferred.sort_unstable();
        unsent = round.deferred.into();
        fruitless_rounds = if has_progressed { 0 } else { fruitless_rounds + 1 };
        thread::sleep(backoff(PAUSE_FIRST, fruitless_rounds, PAUSE_LONGEST));
    }
}

/// One pass over the unsent lines. A full account sits out the rest of it, and holds up no other.
#[derive(Default)]
struct Round {
    full: BTreeMap<Option<AccountPath>, Refusal>,
    deferred: Vec<usize>,
}

struct Sender<'a> {
    context: &'a Context,
    lines: &'a [Line],
    batch_lines: usize,
    /// Outcomes that wait for an earlier line's.
    settled: BTreeMap<usize, Outcome>,
    printed: Vec<Outcome>,
}

impl Sender<'_> {
    fn next_batch(&self, unsent: &mut VecDeque<usize>, round: &mut Round) -> Vec<usize> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < self.batch_lines
            && bytes < BATCH_BYTES_MAX
            && let Some(index) = unsent.pop_front()
        {
            let submission = &self.lines[index].submission;
            if round.full.contains_key(&submission.account) {
                round.deferred.push(index);
            } else {
                bytes += Json::of(submission).text().len();
                batch.push(index);
            }
        }
        batch
    }

    /// Returns how many lines were settled.
    fn send(&mut self, batch: &[usize], round: &mut Round) -> Result<usize> {
        if batch.is_empty() {
            return Ok(0);
        }
        let submissions: Vec<_> =
            batch.iter().map(|&index| &self.lines[index].submission).collect();
        let results = self.context.client.submit_batch(&submissions)?;
        let settled_before = self.settled.len();
        for (&index, BatchResult { workflow, error, .. }) in batch.iter().zip(results) {
            match (workflow, error) {
                (Some(workflow), _) => drop(self.settled.insert(index, Ok(workflow))),
                (_, Some(refusal)) if refusal.is_transient() => {
                    round.full.insert(self.lines[index].submission.account.clone(), refusal);
                    round.deferred.push(index);
                }
                (_, Some(refusal)) => drop(self.settled.insert(index, Err(refusal))),
                (None, None) => bail!("the server's answer holds neither a workflow nor an error"),
            }
        }
        let settled = self.settled.len() - settled_before;
        self.batch_lines = (settled * 2).clamp(BATCH_LINES_MIN, BATCH_LINES_MAX);
        Ok(settled)
    }

    fn print_settled(&mut self) -> Result<()> {
        let first = self.printed.len();
        while let Some(outcome) = self.settled.remove(&self.printed.len()) {
            self.printed.push(outcome);
        }
        let ids = self.printed[first..].iter().flatten().map(|workflow| workflow.id.to_string());
        if self.context.json { Ok(()) } else { term::print_lines(ids) }
    }
}
