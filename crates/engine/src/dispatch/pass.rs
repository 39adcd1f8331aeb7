//! One dispatch pass: load, plan, commit, launch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use weir_core::config::Config;
use weir_core::lane::Lane;
use weir_core::ledger::Pace;
use weir_core::plan::{Front, Plan, Scene, Start, plan};
use weir_core::{Time, WorkflowId};
use weir_store::Consistency;

use super::commit::Commit;
use super::{Dispatcher, Next};
use crate::advance::Step;
use crate::launch::Launcher;
use crate::{Engine, Result, or_log};

/// About as many as one transaction holds.
const STARTS_PER_PASS: usize = 24;
/// Each costs a pass a few reads. Beyond this many, their lanes wait and the others go on.
const DAMAGED_PER_PASS: usize = 10;

/// The fronts of lanes, as far as one pass has read them.
#[derive(Default)]
struct Fronts {
    read: BTreeMap<Lane, Front>,
    /// Passed over, and left in place for when someone has mended them.
    damaged: BTreeSet<WorkflowId>,
}

impl Dispatcher<'_> {
    pub(super) async fn pass(&mut self) -> Result<Next> {
        let (engine, store) = (self.engine, &self.engine.store);
        let (config, scene, timers) = futures::join!(
            engine.config(),
            store.scene(Consistency::Strong),
            engine.first_timers()
        );
        let (config, mut scene, timers, now) = (config?, scene?, timers?, engine.now());

        let (due, later): (Vec<_>, Vec<_>) =
            timers.into_iter().partition(|(_, timer)| timer.due <= now);
        let doomed: BTreeSet<_> =
            due.iter().filter(|(_, timer)| timer.cascades).map(|(parent, _)| *parent).collect();
        scene
            .lanes
            .retain(|lane, _| lane.parent_id().is_none_or(|parent| !doomed.contains(&parent)));
        let hold_ends = scene.holds.iter().map(|hold| hold.until).filter(|until| *until > now);
        let next_wakeup =
            later.first().map(|(_, timer)| timer.due).into_iter().chain(hold_ends).min();

        let launcher =
            Arc::new(Launcher { engine: engine.clone(), config, holds: scene.holds.clone() });
        let orphans = engine.fail_orphans(&launcher.config, &scene).await?;
        let (starts, timers) = futures::join!(
            self.start_some(&launcher, scene, now),
            engine.fire_timers(due.iter().map(|(id, _)| *id).collect())
        );
        let next = starts?.max(timers?).max(orphans);
        if let Some(due) = next_wakeup.filter(|_| next == Next::Rest) {
            engine.wake_at(due).await?;
        }
        Ok(next)
    }

    /// Commits one plan, and sets off its launches.
    async fn start_some(
        &mut self,
        launcher: &Arc<Launcher>,
        mut scene: Scene,
        now: Time,
    ) -> Result<Next> {
        let (engine, config) = (self.engine, &launcher.config);
        let pace = Pace::per_second(engine.settings.launch_rate);
        let allowance = pace.allowance(&scene.ledger.head, now).min(STARTS_PER_PASS);
        if allowance == 0 {
            tokio::time::sleep(pace.wait(&scene.ledger.head, now)).await;
            return Ok(Next::Continue);
        }
        let (mut fronts, mut otherwise) = (Fronts::default(), Next::Rest);
        loop {
            let starts = engine.plan_starts(config, &scene, &mut fronts, allowance, now).await?;
            if starts.is_empty() {
                return Ok(otherwise);
            }
            match engine.commit_starts(launcher, &scene, &starts, pace).await? {
                Commit::Done(steps) => {
                    let is_all = steps.len() == starts.len() && starts.len() < allowance;
                    steps.into_iter().for_each(|step| self.set_off(launcher, step));
                    return Ok(if is_all { otherwise } else { Next::Continue });
                }
                // Others get the slots meanwhile, so that one tenant's endless edits starve nobody else.
                Commit::Spoiled(lanes) => scene.lanes.retain(|lane, _| !lanes.contains(lane)),
                Commit::Cleared(lane) => {
                    scene.lanes.remove(&lane);
                    otherwise = Next::Continue;
                }
                Commit::Damaged(lane, id) => {
                    fronts.damaged.insert(id);
                    fronts.read.remove(&lane);
                    if fronts.damaged.len() > DAMAGED_PER_PASS {
                        scene.lanes.remove(&lane);
                    }
                    continue;
                }
                Commit::Stale => return Ok(Next::Retry),
            }
            otherwise = otherwise.max(Next::Retry);
        }
    }

    fn set_off(&mut self, launcher: &Arc<Launcher>, (before, after): Step) {
        self.engine.report(&before, &after);
        let launcher = launcher.clone();
        self.launches.spawn(async move {
            or_log("record a launch", launcher.launch(after).await);
        });
    }
}

impl Engine {
    /// Plans, reading the fronts of only those lanes that the planner asks for.
    async fn plan_starts<'a>(
        &self,
        config: &'a Config,
        scene: &'a Scene,
        Fronts { read, damaged }: &mut Fronts,
        most: usize,
        now: Time,
    ) -> Result<Vec<Start<'a>>> {
        loop {
            let needs = match plan(config, scene, read, most, now) {
                Plan::Starts(starts) => return Ok(starts),
                Plan::NeedsFronts(needs) => needs,
            };
            let reads =
                needs.iter().map(|(lane, count)| self.store.front(lane, count + damaged.len()));
            let mut fronts = try_join_all(reads.collect::<Vec<_>>()).await?;
            for front in &mut fronts {
                front.places.retain(|place| !damaged.contains(&place.workflow));
            }
            read.extend(needs.into_keys().cloned().zip(fronts));
        }
    }
}
