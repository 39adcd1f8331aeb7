//! Workflows' timers, in the order in which they fall due.

use weir_core::workflow::footprint::Timer;
use weir_core::{Time, WorkflowId};

use crate::action::Action;
use crate::item::{Attributes, Item, number};
use crate::layout::{self, Key};
use crate::{Consistency, Error, Result, Store};

pub(crate) fn change(
    id: WorkflowId,
    before: Option<Timer>,
    after: Option<Timer>,
) -> impl Iterator<Item = Action> {
    let cleared = before.filter(|before| after.is_none_or(|after| after.due != before.due));
    let set = after.filter(|_| before != after);
    let clear = cleared.map(|timer| Action::delete(Key::timer(timer.due, id)));
    let put = set.map(|timer| {
        Action::put(Key::timer(timer.due, id)).with("cascades", timer.cascades.then(|| number(1)))
    });
    clear.into_iter().chain(put)
}

impl Store {
    /// The earliest timers, due or not.
    pub async fn timers(&self, limit: usize) -> Result<Vec<(WorkflowId, Timer)>> {
        let items = self.range(layout::TIMERS, None, limit, Consistency::Strong).await?;
        items.iter().map(timer).collect()
    }

    /// The timers that fell due last. The answer may lag.
    pub async fn latest_due_timers(
        &self,
        now: Time,
        limit: usize,
    ) -> Result<Vec<(WorkflowId, Timer)>> {
        let request = self.query_before(Key::timer(now, WorkflowId::MAX), limit);
        request.send().await.map_err(Error::call)?.items().iter().map(timer).collect()
    }
}

fn timer(item: &Item) -> Result<(WorkflowId, Timer)> {
    let (due, id) = item.parse_sk(layout::parse_timer)?;
    Ok((id, Timer { due, cascades: item.contains_key("cascades") }))
}
