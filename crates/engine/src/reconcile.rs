//! The minute sweep: it compares the ledger with ECS, and makes up for whatever was lost.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, stream};
use weir_core::task::Task;
use weir_core::workflow::Workflow;
use weir_core::workflow::lifecycle::{RESEND_WINDOW, VISIBLE_AFTER};
use weir_core::{LaunchId, Time};
use weir_fleet::Desired;
use weir_store::Consistency;

use crate::launch::Launcher;
use crate::{Engine, Gauges, Result, Signal};

/// A younger launch is left to the dispatcher that is sending it.
pub const LAUNCH_GRACE: Duration = Duration::from_secs(10);
/// Quick enough for thousands of slots, and gentle on ECS's rate limits.
const AT_ONCE: usize = 8;

/// What ECS has shown in one sweep.
#[derive(Default)]
struct Sighting {
    /// The tasks that the ledger knows of, by ARN. `None` is one that ECS calls missing.
    known: BTreeMap<String, Option<Task>>,
    /// This stack's other tasks.
    unknown: Vec<(LaunchId, Task)>,
    /// When a search of running and stopped tasks began, if one was made and finished.
    searched_at: Option<Time>,
}

impl Engine {
    /// A launch younger than `launch_grace` is left to its dispatcher, which is probably still sending it.
    pub async fn reconcile(&self, launch_grace: Duration) -> Result<Gauges> {
        self.despite("store the deployment's limits", self.assert_deployment().await);
        self.despite("check the slots", self.sweep_slots(launch_grace).await);
        self.despite("tidy the lanes", self.store.tidy(self.now()).await.map_err(Into::into));
        // Directly, since it may be the wake-ups that are being lost.
        self.despite("dispatch", self.dispatch().await);
        self.gauges().await
    }

    /// Notes a failed step, which must not keep the sweep from its others.
    fn despite<T>(&self, step: &str, result: Result<T>) -> Option<T> {
        crate::or_log(step, result.inspect_err(|_| self.signal(Signal::SweepErrors)))
    }

    async fn sweep_slots(&self, launch_grace: Duration) -> Result<()> {
        let scene = self.store.scene(Consistency::Strong).await?;
        let ids: Vec<_> = scene.ledger.slots().map(|slot| slot.workflow).collect();
        let workflows: Vec<_> = self.store.workflows(ids).await?.into_values().collect();
        let launcher =
            Launcher { engine: self.clone(), config: self.config().await?, holds: scene.holds };
        let sighting = self.look_at_ecs(&workflows).await;

        let unknown: Vec<_> = sighting
            .unknown
            .iter()
            .map(|(launch, task)| self.adopt_or_stop(*launch, task))
            .collect();
        let slots: Vec<_> = workflows
            .into_iter()
            .map(|workflow| self.sweep_slot(workflow, &sighting, &launcher, launch_grace))
            .collect();
        let results: Vec<_> = stream::iter(unknown)
            .buffer_unordered(AT_ONCE)
            .chain(stream::iter(slots).buffer_unordered(AT_ONCE))
            .collect()
            .await;
        results
            .into_iter()
            .for_each(|result| self.despite("check a task", result).unwrap_or_default());
        Ok(())
    }

    async fn look_at_ecs(&self, workflows: &[Workflow]) -> Sighting {
        let (mut sighting, began) = (Sighting::default(), self.now());
        let known: Vec<_> =
            workflows.iter().filter_map(Workflow::live_task).map(str::to_owned).collect();
        if let Some(described) =
            self.despite("describe tasks", self.fleet.describe(&known).await.map_err(Into::into))
        {
            sighting.known.extend(described.missing.into_iter().map(|arn| (arn, None)));
            sighting.known.extend(
                described.tasks.into_iter().map(|task| (task.task_arn.clone(), Some(task))),
            );
        }
        // Stopped tasks can be very many, so they are only listed for a launch that is lost.
        let is_lost = |attempt: &weir_core::workflow::Attempt| {
            attempt.task.is_none() && began.since(attempt.launched_at) >= VISIBLE_AFTER
        };
        let must_search = workflows.iter().filter_map(Workflow::live_attempt).any(is_lost);
        if let Some(unknown) =
            self.despite("list tasks", self.unknown_tasks(known, must_search).await)
        {
            sighting.unknown = unknown;
            sighting.searched_at = must_search.then_some(began);
        }
        sighting
    }

    async fn unknown_tasks(
        &self,
        known: Vec<String>,
        with_stopped: bool,
    ) -> Result<Vec<(LaunchId, Task)>> {
        // Running first: a task that stops between the two lists is then in at least one.
        let mut arns = BTreeSet::from_iter(self.fleet.list(Desired::Running).await?);
        if with_stopped {
            arns.extend(self.fleet.list(Desired::Stopped).await?);
        }
        let unknown: Vec<_> = arns.difference(&BTreeSet::from_iter(known)).cloned().collect();
        let tasks = self.fleet.describe(&unknown).await?.tasks;
        Ok(tasks
            .into_iter()
            .filter_map(|task| Some((self.fleet.launch_of(&task)?, task)))
            .collect())
    }

    /// Deals with a task of ours that the ledger did not name when the sweep began.
    async fn adopt_or_stop(&self, launch: LaunchId, task: &Task) -> Result<()> {
        let is_alive = !task.is_told_to_stop() && !task.is_stopped();
        match self.store.workflow(launch.workflow).await? {
            Some(workflow) if workflow.owns(launch, task) => {
                self.catch_up_on(workflow, launch, task).await
            }
            // One that ended properly since it was listed is no stray.
            Some(workflow)
                if workflow
                    .attempts
                    .iter()
                    .any(|attempt| attempt.task.as_ref() == Some(&task.task_arn)) =>
            {
                Ok(())
            }
            _ if is_alive => {
                self.signal(Signal::StrayTasks);
                tracing::warn!(workflow = %launch.workflow, task = ?task.task_arn, "stopping a task that holds no slot");
                Ok(self.fleet.stop(&task.task_arn, "weir: the task holds no slot").await?)
            }
            _ => Ok(()),
        }
    }

    async fn sweep_slot(
        &self,
        workflow: Workflow,
        sighting: &Sighting,
        launcher: &Launcher,
        grace: Duration,
    ) -> Result<()> {
        let (Some(launch), Some(attempt)) = (workflow.launch(), workflow.live_attempt()) else {
            if self.settle(workflow.id).await? {
                self.signal(Signal::FamiliesSettled);
            }
            return Ok(());
        };
        let age = self.now().since(attempt.launched_at);
        match attempt.task.as_ref().map(|arn| sighting.known.get(arn)) {
            Some(Some(Some(task))) => self.catch_up_on(workflow, launch, task).await,
            Some(Some(None)) => self.give_up_on(workflow, launch, self.now()).await,
            Some(None) => Ok(()),
            None if age < grace || sighting.unknown.iter().any(|(found, _)| *found == launch) => {
                Ok(())
            }
            None if age < RESEND_WINDOW => self.resend(workflow, launch, launcher).await,
            None => match sighting.searched_at {
                Some(searched_at) => self.give_up_on(workflow, launch, searched_at).await,
                None => Ok(()),
            },
        }
    }

    async fn catch_up_on(&self, before: Workflow, launch: LaunchId, task: &Task) -> Result<()> {
        let (version, status) = (before.version, before.status);
        let step = |workflow: &mut Workflow, moment| {
            workflow.observe(launch, task, moment);
            workflow.tick(moment.now);
        };
        let after = self.advance(before, step).await?;
        if after.status != status {
            self.signal(Signal::MissedEvents);
        }
        let is_stop_overdue = after.worker.as_ref().is_some_and(|worker| worker.stop.is_some())
            && !task.is_told_to_stop();
        if after.version == version && is_stop_overdue {
            self.signal(Signal::StopsRepeated);
            self.ensure_stopping(&after).await;
        }
        Ok(())
    }

    async fn resend(
        &self,
        workflow: Workflow,
        launch: LaunchId,
        launcher: &Launcher,
    ) -> Result<()> {
        let workflow = self.advance(workflow, |workflow, _| workflow.mark_resent(launch)).await?;
        if !workflow.awaits_task(launch) {
            return Ok(());
        }
        self.signal(Signal::LaunchesResent);
        launcher.launch(workflow).await
    }

    /// Frees the slot of a launch that ECS does not know, if it is old enough for ECS to be sure.
    async fn give_up_on(
        &self,
        workflow: Workflow,
        launch: LaunchId,
        searched_at: Time,
    ) -> Result<()> {
        let sought = workflow.live_task().map(str::to_owned);
        let step = |workflow: &mut Workflow, moment| {
            // An event may have named the task since.
            if workflow.live_task() == sought.as_deref() {
                workflow.task_not_found(launch, searched_at, moment);
            }
        };
        if self.advance(workflow, step).await?.launch() != Some(launch) {
            self.signal(Signal::TasksNotFound);
        }
        Ok(())
    }
}
