//! The dispatcher: it fires due [`timers`], makes a [`pass`] over the lanes, and repeats while
//! there is more to do. Launches go on meanwhile, since `RunTask` is far slower than a pass.

mod breather;
mod commit;
mod pass;
mod timers;
mod unfit;

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;
use weir_core::Time;
use weir_store::{Lease, Release, Retries};

use crate::bus::TIMER_SLACK;
use crate::{Engine, Result, or_log};
pub(crate) use breather::Breather;

const LEASE: Duration = Duration::from_secs(12);
/// Well inside a function's time limit. Then another invocation takes over.
const SHIFT: Duration = Duration::from_secs(40);

/// What a pass leaves to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    Rest,
    /// It met something that was changing, and may find more after a pause.
    Retry,
    /// It made progress, and more may be waiting.
    Continue,
}

struct Dispatcher<'a> {
    engine: &'a Engine,
    launches: JoinSet<()>,
    shift_ends_at: Time,
}

impl Engine {
    /// Handles a wake-up. If another dispatcher is at work, that one makes a pass instead.
    pub async fn dispatch(&self) -> Result<()> {
        let now = self.now();
        let Some(lease) = self.store.claim_lease(now, now + LEASE).await? else { return Ok(()) };
        let mut dispatcher = Dispatcher::new(self);
        let result = dispatcher.work_under(lease).await;
        if result.is_err() {
            // Or the retry of this wake-up would find the lease taken, and do nothing.
            or_log("give up the lease", self.clear_lease().await);
        }
        dispatcher.launches.join_all().await;
        result
    }

    /// Dispatches beside any other dispatcher. That is as safe, but plans then spoil each other.
    pub async fn dispatch_unleased(&self) -> Result<()> {
        let mut dispatcher = Dispatcher::new(self);
        let result = dispatcher.work_until(dispatcher.shift_ends_at).await;
        dispatcher.launches.join_all().await;
        result.map(drop)
    }

    /// Handles a message from the timer queue, which names the time that it is for.
    pub async fn on_timer(&self, message: &str) -> Result<()> {
        let early = message
            .parse()
            .map_or(Duration::ZERO, |due: Time| (due + TIMER_SLACK).since(self.now()));
        tokio::time::sleep(early.min(Duration::from_secs(2))).await;
        self.dispatch().await
    }

    /// For a restart, when the lease's holder is known to be gone.
    pub async fn clear_lease(&self) -> Result<()> {
        Ok(self.store.clear_lease().await?)
    }
}

impl<'a> Dispatcher<'a> {
    fn new(engine: &'a Engine) -> Self {
        Self { engine, launches: JoinSet::new(), shift_ends_at: engine.now() + SHIFT }
    }

    async fn work_under(&mut self, mut lease: Lease) -> Result<()> {
        let engine = self.engine;
        let mut renew_at = engine.now() + LEASE / 2;
        loop {
            if self.work_until(renew_at).await? == Next::Rest {
                match engine.store.release_lease(lease).await? {
                    Release::Done => return Ok(()),
                    Release::WokenAgain(marked) => lease = marked,
                }
            }
            let now = engine.now();
            if now >= self.shift_ends_at {
                engine.clear_lease().await?;
                engine.wake().await;
                return Ok(());
            }
            if now >= renew_at {
                let Some(renewed) = engine.store.renew_lease(lease, now + LEASE).await? else {
                    return Ok(());
                };
                (lease, renew_at) = (renewed, now + LEASE / 2);
            }
        }
    }

    async fn work_until(&mut self, deadline: Time) -> Result<Next> {
        let mut retries = Retries::default();
        loop {
            self.engine.breather.wait().await;
            while self.launches.try_join_next().is_some() {}
            let (began, launches_before) = (Instant::now(), self.launches.len());
            let next = self.pass().await?;
            let was_fruitless = next == Next::Rest && self.launches.len() == launches_before;
            self.engine.breather.note_pass(began, was_fruitless);
            match next {
                Next::Rest => return Ok(Next::Rest),
                next if self.engine.now() >= deadline => return Ok(next),
                Next::Retry => retries.pause().await?,
                Next::Continue => retries = Retries::default(),
            }
        }
    }
}
