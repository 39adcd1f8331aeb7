//! One transaction for the batches of callers who arrive together.
//!
//! Nobody waits for company: a batch shares its transaction with those that queued up while the
//! last one was in flight. If a shared one is turned down, each caller goes on by itself, so one
//! caller's failed condition or contended item never becomes another's.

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

/// Dropped unused if the caller has to send its batch itself.
type Answer = oneshot::Sender<Result<Outcome>>;

struct Waiting {
    batch: Batch,
    answer: Answer,
}

impl Queue {
    fn waiting(&self) -> MutexGuard<'_, VecDeque<Waiting>> {
        self.waiting.lock().expect("no holder panics")
    }

    /// Adds to `shared` as many waiting batches as fit, and gives the means to tell their callers.
    fn fill(&self, shared: &mut Batch) -> Vec<Answer> {
        let (mut waiting, mut company) = (self.waiting(), Vec::new());
        waiting.retain(|other| !other.answer.is_closed());
        while let Some(other) = waiting.pop_front_if(|other| shared.has_room_for(&other.batch)) {
            shared.absorb(other.batch);
            company.push(other.answer);
        }
        company
    }
}

impl Store {
    pub(crate) async fn commit_together(&self, batch: &Batch) -> Result<Outcome> {
        let (answer, mut answered) = oneshot::channel();
        self.queue.waiting().push_back(Waiting { batch: batch.clone(), answer });
        let in_flight = self.queue.in_flight.lock().await;
        let result = match answered.try_recv() {
            Err(TryRecvError::Empty) => {
                // Takes this caller's own entry out of the queue.
                answered.close();
                self.lead(batch.clone()).await
            }
            answer => answer.ok(),
        };
        drop(in_flight);
        match result {
            Some(result) => result,
            None => self.commit_alone(batch).await,
        }
    }

    /// Sends `batch` once, with all that fit. `None` if nothing was written, for a reason that need
    /// not be its own.
    async fn lead(&self, mut batch: Batch) -> Option<Result<Outcome>> {
        // Lets in the callers that are ready to run just now.
        tokio::task::yield_now().await;
        let company = self.queue.fill(&mut batch);
        let actions = batch.actions(&self.hot_lanes);
        // A transaction may name each item only once.
        if actions.iter().map(Action::key).collect::<BTreeSet<_>>().len() < actions.len() {
            return None;
        }
        let result = self.write_once(actions).await.transpose()?;
        if matches!(result, Ok(Outcome::Rejected(_))) && !company.is_empty() {
            return None;
        }
        company.into_iter().for_each(|answer| drop(answer.send(result.clone())));
        Some(result)
    }
}
