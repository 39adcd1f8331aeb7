//! Committing a plan: one transaction that takes the slots, on condition of all that it relied on.

use std::collections::BTreeSet;

use weir_core::config::Config;
use weir_core::lane::Lane;
use weir_core::ledger::Pace;
use weir_core::plan::{Scene, Start};
use weir_core::workflow::Workflow;
use weir_core::{AccountPath, WorkflowId};
use weir_store::{Batch, Guard, Outcome};

use crate::advance::Step;
use crate::launch::Launcher;
use crate::{Engine, Result, Signal};

/// What came of trying to commit one plan.
pub(super) enum Commit {
    Done(Vec<Step>),
    /// Nothing was written, and these lanes cannot start just now.
    Spoiled(BTreeSet<Lane>),
    /// Nothing was started, but this lane was cleared of workflows that cannot be launched.
    Cleared(Lane),
    /// Nothing was written, since this workflow cannot be read. Its lane goes on without it.
    Damaged(Lane, WorkflowId),
    /// Nothing was written, and the whole scene is out of date.
    Stale,
}

impl Engine {
    /// Commits as many of `starts` as one transaction holds.
    pub(super) async fn commit_starts(
        &self,
        launcher: &Launcher,
        scene: &Scene,
        starts: &[Start<'_>],
        pace: Pace,
    ) -> Result<Commit> {
        let config = &launcher.config;
        let mut workflows =
            self.store.workflows(starts.iter().map(|start| start.workflow).collect()).await?;
        let (mut batch, mut steps) = (Batch::default(), Vec::new());
        let seats: Vec<_> = scene.ledger.free_seats().take(starts.len()).collect();
        for (start, seat) in starts.iter().zip(&seats) {
            let (definition, spoiled) =
                (&start.definition.settings, || Commit::Spoiled([start.lane.clone()].into()));
            let is_in_lane = |found: &Workflow| found.is_ready() && found.lane() == *start.lane;
            let Some(before) = workflows.remove(&start.workflow).filter(is_in_lane) else {
                let is_damaged = self.store.is_damaged(start.workflow).await;
                return Ok(if is_damaged {
                    Commit::Damaged(start.lane.clone(), start.workflow)
                } else {
                    spoiled()
                });
            };
            if !before.has_its_account(config) {
                let cleared = self.advance(before, Workflow::fail_as_orphan).await;
                return cleared.map(|_| Commit::Cleared(start.lane.clone()));
            }
            if let Err(refusal) = before.overrides(definition, &self.settings.url) {
                self.signal(Signal::LaunchErrors);
                tracing::warn!(workflow = %before.id, cause = ?refusal.detail, "a workflow no longer fits its definition");
                return self
                    .set_aside_unfit(start.lane, definition)
                    .await
                    .map(|()| Commit::Cleared(start.lane.clone()));
            }
            let container = match self.fleet.worker_container(definition).await {
                Ok(container) => container,
                Err(error) => {
                    return launcher
                        .hold(&before, Signal::LaunchErrors, &error.to_string())
                        .await
                        .map(|()| spoiled());
                }
            };
            let mut after = before.clone();
            after.start(definition, &container, start.height, *seat, self.now());
            batch.update(&before, &mut after);
            for revision in start.relies_on(config) {
                batch.require_current(revision);
            }
            steps.push((before, after));
            if batch.is_full() {
                break;
            }
        }
        let starts = &starts[..steps.len()];
        let served: Vec<_> =
            starts.iter().flat_map(|start| &start.shares).map(String::as_str).collect();
        let is_contested =
            scene.lanes.values().map(|backlog| backlog.ready).sum::<i64>() > starts.len() as i64;
        batch.advance_ledger(&scene.ledger.next_head(
            &seats[..starts.len()],
            &served,
            is_contested,
            pace,
            self.now(),
        ));

        let Outcome::Rejected(guards) = self.store.commit(&batch).await? else {
            return Ok(Commit::Done(steps));
        };
        self.signal(Signal::StalePlans);
        Ok(blame(config, starts, &guards))
    }
}

/// Narrows a failed commit down to the lanes whose conditions failed.
fn blame(config: &Config, starts: &[Start], failed: &[Guard]) -> Commit {
    let root =
        config.account(AccountPath::root().as_str()).map(|root| Guard::Revision(root.revision));
    let is_blamed = |start: &&Start| {
        let relied_on = start.relies_on(config).into_iter().map(Guard::Revision);
        relied_on.chain([Guard::Workflow(start.workflow)]).any(|guard| failed.contains(&guard))
    };
    let lanes: BTreeSet<_> =
        starts.iter().filter(is_blamed).map(|start| start.lane.clone()).collect();
    if lanes.is_empty()
        || failed.contains(&Guard::Ledger)
        || root.is_some_and(|root| failed.contains(&root))
    {
        return Commit::Stale;
    }
    Commit::Spoiled(lanes)
}
