//! All that a workflow holds in a given state, besides its own item.
//!
//! The store writes the difference between two footprints in the transaction that changes the
//! workflow. So no step of the lifecycle can forget a slot, a counter or a timer.

use super::{Family, Status, Workflow};
use crate::Time;
use crate::lane::{Backlog, Lane};
use crate::ledger::{Holding, Seat, Slot};

/// The default is the footprint of a workflow that does not exist yet.
#[derive(Debug, Default, PartialEq)]
pub struct Footprint {
    /// The lane that it is pending in, and how it counts there.
    pub backlog: Option<(Lane, Backlog)>,
    pub slot: Option<(Seat, Slot)>,
    pub timer: Option<Timer>,
    /// Whether it counts toward the ceilings.
    pub active: bool,
    /// Whether its dedupe key, if it has one, is taken.
    pub dedupes: bool,
    /// What it adds to its parent's tally. Its `descendants` go to the top-level workflow's.
    pub family: Family,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timer {
    pub due: Time,
    /// Its sub-workflows are about to be cancelled, and not worth starting.
    pub cascades: bool,
}

impl Workflow {
    pub fn footprint(&self) -> Footprint {
        let backlog =
            Backlog { ready: self.delay.is_none().into(), delayed: self.delay.is_some().into() };
        Footprint {
            backlog: (self.status == Status::Pending).then(|| (self.lane(), backlog)),
            slot: self.seat.map(|seat| (seat, self.slot())),
            timer: self.timer(),
            active: self.parent.is_none() && !self.status.has_ended(),
            dedupes: self.dedupe_key.is_some() && self.status.is_wanted(),
            family: if self.parent.is_some() { self.part_in_family() } else { Family::default() },
        }
    }

    pub fn timer(&self) -> Option<Timer> {
        // The table's own expiry removes a lone item for free; others need a visit.
        let purge = self.expires_at.filter(|_| self.has_attachments());
        let due = self
            .cascade_at
            .or(self.delay.as_ref().map(|delay| delay.until))
            .or(self.deadline())
            .or(purge)?;
        Some(Timer { due, cascades: self.cascade_at.is_some() })
    }

    /// Whether it may have an input, an output or a family's tally in items of their own.
    pub fn has_attachments(&self) -> bool {
        self.has_input || self.has_output || self.may_have_children()
    }

    fn slot(&self) -> Slot {
        Slot {
            workflow: self.id,
            account: self.account.clone(),
            definition: self.definition.clone(),
            parent: self.parent_id(),
            height: self.rank.as_ref().map_or(0, |rank| rank.height),
            is_parent: self.may_have_children(),
            holds: match self.status {
                Status::Cancelling => Holding::Worker,
                _ if self.awaits_children() => Holding::Quotas,
                _ => Holding::Both,
            },
            running: self.parent.is_some() && self.status == Status::Running,
        }
    }

    fn part_in_family(&self) -> Family {
        let is = |status| i64::from(self.status == status);
        let unended = (!self.status.has_ended()).into();
        Family {
            unended,
            completed: is(Status::Completed),
            failed: is(Status::Failed),
            cancelled: is(Status::Cancelled),
            fatal: if self.allow_failure { 0 } else { is(Status::Failed) },
            descendants: unended,
        }
    }
}
