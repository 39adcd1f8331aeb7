//! Sending writes, and telling a failed condition from a passing conflict.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use tokio::time::Instant;
use weir_core::lane::Lane;
use weir_core::{AccountPath, WorkflowId};

use crate::action::{Action, Kind};
use crate::layout::Key;
use crate::{Batch, Error, Result, Retries, Store};

/// What a condition protects.
#[derive(Clone, Debug, PartialEq)]
pub enum Guard {
    /// The workflow is as it was read.
    Workflow(WorkflowId),
    /// No other plan was committed since the ledger was read.
    Ledger,
    /// These settings are still current.
    Revision(u64),
    Ceiling(AccountPath),
    Descendants,
    /// A lane's counter. It has no condition, but can be fought over.
    Backlog(Lane),
    Other,
}

#[must_use]
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// These conditions failed, and nothing was written.
    Rejected(Vec<Guard>),
}

impl Outcome {
    pub fn is_done(&self) -> bool {
        *self == Self::Done
    }
}

enum Sent {
    Settled(Outcome),
    /// Others were writing these items, or DynamoDB throttled them. Nothing was written.
    Busy(Vec<Guard>),
}

/// Lanes whose counter was fought over lately. Only these are spread over shards, since a dispatch
/// pass reads every shard of every lane.
#[derive(Default)]
pub(crate) struct HotLanes(Mutex<BTreeMap<Lane, Instant>>);

impl HotLanes {
    const COOLS_AFTER: Duration = Duration::from_secs(60);

    pub fn contains(&self, lane: &Lane) -> bool {
        self.0
            .lock()
            .expect("no holder panics")
            .get(lane)
            .is_some_and(|since| since.elapsed() < Self::COOLS_AFTER)
    }

    fn note(&self, guards: Vec<Guard>) {
        let mut lanes = self.0.lock().expect("no holder panics");
        lanes.retain(|_, since| since.elapsed() < Self::COOLS_AFTER);
        lanes.extend(guards.into_iter().filter_map(|guard| match guard {
            Guard::Backlog(lane) => Some((lane, Instant::now())),
            _ => None,
        }));
    }
}

impl Store {
    /// Writes all of `batch` or none of it.
    pub async fn commit(&self, batch: &Batch) -> Result<Outcome> {
        match batch.is_worth_sharing() {
            true => self.commit_together(batch).await,
            false => self.commit_alone(batch).await,
        }
    }

    pub(crate) async fn commit_alone(&self, batch: &Batch) -> Result<Outcome> {
        self.write(|| batch.actions(&self.hot_lanes)).await
    }

    /// Sends `actions` until nobody is in their way. They are made anew each time, to pick other shards.
    pub(crate) async fn write(&self, actions: impl Fn() -> Vec<Action>) -> Result<Outcome> {
        let mut retries = Retries::default();
        loop {
            if let Some(outcome) = self.write_once(actions()).await? {
                return Ok(outcome);
            }
            retries.pause().await?;
        }
    }

    /// `None` if others were in the way, and nothing was written.
    pub(crate) async fn write_once(&self, actions: Vec<Action>) -> Result<Option<Outcome>> {
        let sent = match <[Action; 1]>::try_from(actions) {
            // A transaction costs twice as much as a plain write.
            Ok([put @ Action { kind: Kind::Put, .. }]) => self.put(put).await?,
            Ok(other) => self.transact(other.into()).await?,
            Err(none) if none.is_empty() => Sent::Settled(Outcome::Done),
            Err(several) => self.transact(several).await?,
        };
        match sent {
            Sent::Settled(outcome) => return Ok(Some(outcome)),
            Sent::Busy(guards) => self.hot_lanes.note(guards),
        }
        Ok(None)
    }

    /// Sends `actions` once, for housekeeping that may as well wait.
    pub(crate) async fn write_unless_busy(&self, actions: Vec<Action>) -> Result<()> {
        self.transact(actions).await.map(drop)
    }

    pub(crate) async fn delete(&self, key: Key) -> Result<()> {
        let request =
            self.client.delete_item().table_name(&*self.table).set_key(Some(key.into_item()));
        request.send().await.map(drop).map_err(Error::call)
    }

    async fn put(&self, Action { item, condition, values, guard, .. }: Action) -> Result<Sent> {
        let request = (self.client.put_item().table_name(&*self.table))
            .set_item(Some(item))
            .set_condition_expression(condition.map(str::to_owned))
            .set_expression_attribute_values(values);
        let Err(error) = request.send().await else { return Ok(Sent::Settled(Outcome::Done)) };
        match error.as_service_error() {
            Some(PutItemError::ConditionalCheckFailedException(_)) => {
                Ok(Sent::Settled(Outcome::Rejected(vec![guard])))
            }
            Some(PutItemError::TransactionConflictException(_)) => Ok(Sent::Busy(vec![guard])),
            _ => Err(Error::call(error)),
        }
    }

    async fn transact(&self, actions: Vec<Action>) -> Result<Sent> {
        let guards: Vec<_> = actions.iter().map(|action| action.guard.clone()).collect();
        let items =
            actions.into_iter().map(|action| action.into_transaction_item(&self.table)).collect();
        // The SDK's own retries share one request token, so a lost reply cannot add to a counter twice.
        let Err(error) =
            self.client.transact_write_items().set_transact_items(Some(items)).send().await
        else {
            return Ok(Sent::Settled(Outcome::Done));
        };
        let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
            error.as_service_error()
        else {
            return Err(Error::call(error));
        };
        let blamed = |codes: &[&str]| -> Vec<Guard> {
            let reasons = cancelled.cancellation_reasons().iter().zip(&guards);
            let matching = reasons
                .filter(|(reason, _)| reason.code().is_some_and(|code| codes.contains(&code)));
            matching.map(|(_, guard)| guard.clone()).collect()
        };
        let failed = blamed(&["ConditionalCheckFailed"]);
        let busy =
            blamed(&["TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"]);
        match (failed.is_empty(), busy.is_empty()) {
            (false, _) => Ok(Sent::Settled(Outcome::Rejected(failed))),
            (true, false) => Ok(Sent::Busy(busy)),
            (true, true) => Err(Error::call(error)),
        }
    }
}
