//! The lease that keeps one dispatcher at work. It saves wasted plans; safety does not rest on it.
//!
//! Every wake-up counts itself on the lease, and the holder can only let go of a count that it has
//! acted on. So a wake-up that finds the lease taken is not lost.

use aws_sdk_dynamodb::operation::delete_item::DeleteItemError;
use aws_sdk_dynamodb::operation::update_item::builders::UpdateItemFluentBuilder;
use aws_sdk_dynamodb::types::{ReturnValue, ReturnValuesOnConditionCheckFailure};
use weir_core::Time;

use crate::item::{Attributes, Item, number};
use crate::layout::Key;
use crate::{Error, Result, Store};

#[derive(Clone, Copy, Debug)]
pub struct Lease {
    holder: u64,
    wakeups: u64,
    pub until: Time,
}

pub enum Release {
    Done,
    /// A wake-up came meanwhile, and the lease is still held.
    WokenAgain(Lease),
}

impl Lease {
    fn of(item: &Item) -> Self {
        Self {
            holder: item.number("holder"),
            wakeups: item.number("wakeups"),
            until: Time::from_millis(item.number("lapses")),
        }
    }
}

impl Store {
    /// Takes the lease, or else leaves a mark for its holder.
    pub async fn claim_lease(&self, now: Time, until: Time) -> Result<Option<Lease>> {
        let holder = fastrand::u64(..);
        let claim = "SET holder = if_not_exists(holder, :holder), lapses = if_not_exists(lapses, :until) ADD wakeups :one";
        let request =
            self.update_lease(claim, holder, until).expression_attribute_values(":one", number(1));
        match send(request).await? {
            Some(ours) if ours.holder == holder => Ok(Some(ours)),
            Some(lapsed) if lapsed.until <= now => {
                self.take_over_lease(lapsed, holder, until).await
            }
            _ => Ok(None),
        }
    }

    /// `None` if it lapsed and another has taken it.
    pub async fn renew_lease(&self, lease: Lease, until: Time) -> Result<Option<Lease>> {
        self.take_over_lease(lease, lease.holder, until).await
    }

    async fn take_over_lease(
        &self,
        from: Lease,
        holder: u64,
        until: Time,
    ) -> Result<Option<Lease>> {
        // Naming the new holder too lets the SDK's retry of a lost reply succeed.
        let request = (self.update_lease("SET holder = :holder, lapses = :until", holder, until))
            .condition_expression("holder IN (:from, :holder)")
            .expression_attribute_values(":from", number(from.holder));
        send(request).await
    }

    pub async fn release_lease(&self, lease: Lease) -> Result<Release> {
        let request = (self.client.delete_item().table_name(&*self.table))
            .set_key(Some(Key::lease().into_item()))
            .condition_expression("holder = :holder AND wakeups = :wakeups")
            .expression_attribute_values(":holder", number(lease.holder))
            .expression_attribute_values(":wakeups", number(lease.wakeups))
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        let Err(error) = request.send().await else { return Ok(Release::Done) };
        let Some(DeleteItemError::ConditionalCheckFailedException(failed)) =
            error.as_service_error()
        else {
            return Err(Error::call(error));
        };
        let still_ours =
            failed.item().map(Lease::of).filter(|current| current.holder == lease.holder);
        Ok(still_ours.map_or(Release::Done, Release::WokenAgain))
    }

    /// Removes the lease, whoever holds it and whatever marks it bears.
    pub async fn clear_lease(&self) -> Result<()> {
        self.delete(Key::lease()).await
    }

    fn update_lease(&self, update: &str, holder: u64, until: Time) -> UpdateItemFluentBuilder {
        (self.client.update_item().table_name(&*self.table))
            .set_key(Some(Key::lease().into_item()))
            .update_expression(update)
            .expression_attribute_values(":holder", number(holder))
            .expression_attribute_values(":until", number(until.millis()))
            .return_values(ReturnValue::AllNew)
    }
}

/// The lease after an update, or `None` if its condition failed.
async fn send(request: UpdateItemFluentBuilder) -> Result<Option<Lease>> {
    match request.send().await {
        Ok(reply) => Ok(reply.attributes().map(Lease::of)),
        Err(error)
            if error
                .as_service_error()
                .is_some_and(|error| error.is_conditional_check_failed_exception()) =>
        {
            Ok(None)
        }
        Err(error) => Err(Error::call(error)),
    }
}
