//! Firing the timers that are due: delays, timeouts, cascades and expiry.

use weir_core::WorkflowId;
use weir_core::workflow::Workflow;
use weir_core::workflow::footprint::Timer;
use weir_store::Batch;

use super::Next;
use crate::{Engine, Result, or_log};

/// These two bound a pass, so that no tenant's timers keep another's work waiting for long.
pub(super) const TIMERS_PER_PASS: usize = 100;
const CHILDREN_PER_PASS: usize = 200;

impl Engine {
    /// A pass's share of the timers that are due, and the first that is not. Of a flood it takes
    /// both ends, so that a timer that falls due behind one does not wait for all of it.
    pub(super) async fn first_timers(&self) -> Result<Vec<(WorkflowId, Timer)>> {
        let (now, half) = (self.now(), TIMERS_PER_PASS / 2);
        let are_due = |timers: &[(_, Timer)], count: usize| {
            timers.get(count - 1).is_some_and(|(_, last)| last.due <= now)
        };
        let mut timers = self.store.timers(1).await?;
        if are_due(&timers, 1) {
            timers = self.store.timers(half).await?;
        }
        if are_due(&timers, half) {
            timers.extend(self.store.latest_due_timers(now, half).await?);
        }
        Ok(timers)
    }

    pub(super) async fn fire_timers(&self, due: Vec<WorkflowId>) -> Result<Next> {
        if due.is_empty() {
            return Ok(Next::Rest);
        }
        let mut workflows: Vec<_> =
            self.store.workflows(due.clone()).await?.into_values().collect();
        if workflows.is_empty() && self.store.is_damaged(due[0]).await {
            return Ok(Next::Rest);
        }
        let now = self.now();
        workflows.retain(|workflow| workflow.timer().is_some_and(|timer| timer.due <= now));
        let cascading: Vec<_> =
            workflows.extract_if(.., |workflow| workflow.cascade_at.is_some()).collect();
        let expired: Vec<_> =
            workflows.extract_if(.., |workflow| workflow.has_expired(now)).collect();

        let most = (CHILDREN_PER_PASS / cascading.len().max(1)).max(10);
        let cascades = cascading.into_iter().map(|parent| self.cascade(parent, most));
        let has_ticks = !workflows.is_empty();
        let (ticks, cascades, purges) = futures::join!(
            self.advance_all(workflows, |workflow, moment| workflow.tick(moment.now)),
            futures::future::join_all(cascades),
            futures::future::join_all(expired.iter().map(|workflow| self.purge(workflow))),
        );
        let results = has_ticks.then(|| ticks.map(drop)).into_iter().chain(cascades).chain(purges);
        let fired = results.filter_map(|result| or_log("fire a timer", result)).count();
        Ok(if fired > 0 { Next::Continue } else { Next::Retry })
    }

    async fn purge(&self, workflow: &Workflow) -> Result<()> {
        let mut batch = Batch::default();
        batch.purge(workflow);
        Ok(self.store.commit(&batch).await.map(drop)?)
    }
}
