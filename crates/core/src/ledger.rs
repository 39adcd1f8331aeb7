//! The slot ledger: one row for each started workflow, from which all usage is derived.
//!
//! Only a dispatch commit fills a row, and it rewrites the [`Head`] on condition that no other
//! commit came between. Everyone else only moves a row toward free and leaves the head alone, so a
//! stale read is merely cautious, and tasks that stop together never conflict.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::json::is_default;
use crate::{AccountPath, Name, Time, WorkflowId};

/// How many shares the head remembers while no work is left waiting.
const SERVED_KEPT_AT_REST: usize = 32;
/// Keeps the head far below DynamoDB's item size.
const SERVED_BYTES_MAX: usize = 200_000;

/// What one started workflow holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub workflow: WorkflowId,
    pub account: AccountPath,
    pub definition: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<WorkflowId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub height: i32,
    /// Whether it may have sub-workflows. After a change of `starts`, one of height 0 or less can.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_parent: bool,
    pub holds: Holding,
    /// Set for sub-workflows only, whose parent counts them by status.
    #[serde(default, skip_serializing_if = "is_default")]
    pub running: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holding {
    Both,
    /// A cancelling workflow.
    Worker,
    /// A parent whose worker has exited.
    Quotas,
}

impl Holding {
    pub fn worker(self) -> bool {
        self != Self::Quotas
    }

    pub fn quotas(self) -> bool {
        self != Self::Worker
    }
}

/// One filling of one row. A freed row keeps it until the row is filled again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub row: u32,
    /// The version of the head that filled it.
    pub fill: u64,
}

impl Seat {
    fn checksum(self) -> u64 {
        scatter(scatter(self.fill) ^ u64::from(self.row))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub version: u64,
    /// Of every row's [`Seat`]. A query can see half of a commit; this tells.
    pub checksum: u64,
    /// Shares of the account tree, from the one served longest ago to the latest.
    pub served: Vec<String>,
    /// When ECS's rate limit will have recovered from the launches so far.
    pub rested_at: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub head: Head,
    pub rows: BTreeMap<u32, (Seat, Option<Slot>)>,
}

impl Ledger {
    /// Whether the rows are exactly those that the head knows of.
    pub fn is_whole(&self) -> bool {
        self.rows.values().fold(0, |sum, (seat, _)| sum ^ seat.checksum()) == self.head.checksum
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.rows.values().filter_map(|(_, slot)| slot.as_ref())
    }

    /// Seats for the next commit: freed rows first, then new ones.
    pub fn free_seats(&self) -> impl Iterator<Item = Seat> {
        let freed = self.rows.iter().filter(|(_, (_, slot))| slot.is_none()).map(|(row, _)| *row);
        let unused = (0..).filter(|row| !self.rows.contains_key(row));
        freed.chain(unused).map(|row| Seat { row, fill: self.head.version + 1 })
    }

    /// The head after a commit that fills `seats`, on behalf of the shares `served`.
    pub fn next_head(
        &self,
        seats: &[Seat],
        served: &[&str],
        contested: bool,
        pace: Pace,
        now: Time,
    ) -> Head {
        let replaced = seats.iter().filter_map(|seat| Some(self.rows.get(&seat.row)?.0));
        let checksum = seats
            .iter()
            .copied()
            .chain(replaced)
            .fold(self.head.checksum, |sum, seat| sum ^ seat.checksum());

        let (mut seen, mut bytes) = (HashSet::new(), 0);
        let latest_first =
            self.head.served.iter().map(String::as_str).chain(served.iter().copied()).rev();
        let mut served: Vec<_> = latest_first
            .filter(|share| seen.insert(*share))
            .take(if contested { usize::MAX } else { SERVED_KEPT_AT_REST })
            .take_while(|share| {
                bytes += share.len();
                bytes <= SERVED_BYTES_MAX
            })
            .map(str::to_owned)
            .collect();
        served.reverse();

        let rested_at = self.head.rested_at.max(now) + pace.interval * seats.len() as u32;
        Head { version: self.head.version + 1, checksum, served, rested_at }
    }
}

/// ECS's rate limit on `RunTask`, as a token bucket that all dispatchers share through the head.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    interval: Duration,
    burst: u32,
}

impl Pace {
    /// A rate of 0 is unpaced.
    pub fn per_second(rate: u32) -> Self {
        let interval =
            Duration::from_millis(if rate == 0 { 0 } else { 1000_u64.div_ceil(rate.into()) });
        // Below ECS's own burst, since calls bunch up between the commit and ECS.
        Self { interval, burst: (rate * 3 / 4).max(1) }
    }

    /// How many launches may be committed now.
    pub fn allowance(self, head: &Head, now: Time) -> usize {
        if self.interval.is_zero() {
            return usize::MAX;
        }
        (self.burst as usize).saturating_sub(
            head.rested_at.since(now).as_millis().div_ceil(self.interval.as_millis()) as usize,
        )
    }

    /// How long until one more may be.
    pub fn wait(self, head: &Head, now: Time) -> Duration {
        head.rested_at.since(now).saturating_sub(self.interval * (self.burst - 1))
    }
}

/// Spreads a counter's bits, so that a XOR of several tells them apart. It is stored, so it cannot
/// be the standard library's hasher, which may change.
pub(crate) fn scatter(value: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    (0..3).fold(value.wrapping_add(ODD), |mixed, _| (mixed ^ (mixed >> 29)).wrapping_mul(ODD))
}
