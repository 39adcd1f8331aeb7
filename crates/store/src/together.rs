//! One transaction for the batches of callers who arrive together.
//!
//! Nobody waits for company: a batch shares its transaction with those that queued up while the
//! last one was in flight. If a shared one does not go through, each caller sends its own, so one
//! caller's failed condition never becomes another's.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, MutexGuard};

use tokio::sync::oneshot::{self, error::TryRecvError};

use crate::action::Action;
use crate::{Batch, Outcome, Result, Store};

#[derive(Default)]
pub(crate) struct Queue {
    waiting: Mutex<VecDeque<Waiting>>,
    in_flight: tokio::sync::Mutex<()>,
}

struct Waiting {
    batch: Batch,
    /// Dropped unused if the caller has to send its batch itself.
    written: oneshot::Sender<()>,
}

impl Queue {
    fn waiting(&self) -> MutexGuard<'_, VecDeque<Waiting>> {
        self.waiting.lock().expect("no holder panics")
    }

    /// Adds to `shared` as many waiting batches as fit, and gives the means to tell their callers.
    fn fill(&self, shared: &mut Batch) -> Vec<oneshot::Sender<()>> {
        let (mut waiting, mut company) = (self.waiting(), Vec::new());
        waiting.retain(|other| !other.written.is_closed());
        while let Some(other) = waiting.pop_front_if(|other| shared.has_room_for(&other.batch)) {
            shared.absorb(other.batch);
            company.push(other.written);
        }
        company
    }
}

impl Store {
    pub(crate) async fn commit_together(&self, batch: &Batch) -> Result<Outcome> {
        let (written, mut answer) = oneshot::channel();
        self.queue.waiting().push_back(Waiting { batch: batch.clone(), written });
        let in_flight = self.queue.in_flight.lock().await;
        let is_written = match answer.try_recv() {
            Err(TryRecvError::Empty) => {
                // Takes this caller's own entry out of the running.
                answer.close();
                let mut shared = batch.clone();
                let company = self.queue.fill(&mut shared);
                if company.is_empty() {
                    return self.commit_alone(batch).await;
                }
                self.commit_shared(&shared, company).await
            }
            answer => answer.is_ok(),
        };
        drop(in_flight);
        if is_written { Ok(Outcome::Done) } else { self.commit_alone(batch).await }
    }

    /// After an error it may have been written all the same. Sending its parts again is harmless:
    /// each is conditional on what it replaces.
    async fn commit_shared(&self, shared: &Batch, company: Vec<oneshot::Sender<()>>) -> bool {
        let actions = shared.actions(&self.hot_lanes);
        let items: BTreeSet<_> = actions.iter().map(Action::key).collect();
        // A transaction may name each item only once.
        let is_written = items.len() == actions.len() && self.write_once(actions).await;
        if is_written {
            company.into_iter().for_each(|written| written.send(()).unwrap_or_default());
        }
        is_written
    }
}
