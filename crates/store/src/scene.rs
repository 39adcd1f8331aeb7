//! What the planner looks at: the ledger, the directory of lanes, and the lanes' fronts.
//!
//! The directory is a count per lane, spread over shards whose sum is exact. Shards are only ever
//! merged or dropped on the condition of their values, so tidying cannot lose a submit's count.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::Select;
use weir_core::Time;
use weir_core::hold::Hold;
use weir_core::lane::{Backlog, Lane, Place};
use weir_core::ledger::{Head, Ledger, Seat, Slot};
use weir_core::plan::{Front, Scene};

use crate::action::Action;
use crate::item::{Attributes, Item, doc, number};
use crate::layout::{self, Key};
use crate::{Consistency, Error, Guard, Result, Retries, Store};

/// The dispatcher counts on a shard of its own, so that submits never conflict with its commits.
pub(crate) const DISPATCH_SHARD: usize = weir_core::ceiling::SHARDS;
/// Keeps one tidying short, however many lanes have emptied.
const LANES_TIDIED_MAX: usize = 200;
/// So few cost a pass nothing to read, and would only be made again.
const LANES_LEFT_ALONE: usize = 10;

pub(crate) fn put_head(head: &Head) -> Action {
    let put = Action::put(Key::new(layout::SLOTS, layout::LEDGER_HEAD))
        .with("doc", doc(head))
        .with("v", number(head.version));
    put.only_if(Guard::Ledger, "attribute_not_exists(pk) OR v = :v")
        .value(":v", number(head.version - 1))
}

pub(crate) fn put_row(seat: Seat, slot: Option<&Slot>) -> Action {
    Action::put(Key::row(seat.row)).with("fill", number(seat.fill)).with("doc", slot.map(doc))
}

pub(crate) fn add_backlog(lane: &Lane, shard: usize, change: Backlog) -> Option<Action> {
    let add = Action::add(
        Key::backlog(lane, shard),
        &[("ready", change.ready), ("later", change.delayed)],
    )?;
    Some(Action { guard: Guard::Backlog(lane.clone()), ..add })
}

fn backlog(item: &Item) -> Backlog {
    Backlog { ready: item.number("ready"), delayed: item.number("later") }
}

/// The directory's items, sorted into each lane's shards and the holds.
#[derive(Default)]
struct Directory {
    shards: BTreeMap<Lane, Vec<Item>>,
    holds: Vec<Hold>,
}

fn sum<'a>(shards: impl IntoIterator<Item = &'a Item>) -> Backlog {
    let mut total = Backlog::default();
    shards.into_iter().for_each(|shard| total += backlog(shard));
    total
}

impl Store {
    pub async fn scene(&self, consistency: Consistency) -> Result<Scene> {
        let (ledger, Directory { shards, holds }) =
            futures::try_join!(self.ledger(consistency), self.directory(consistency))?;
        Ok(Scene {
            ledger,
            holds,
            lanes: shards.into_iter().map(|(lane, shards)| (lane, sum(&shards))).collect(),
        })
    }

    async fn ledger(&self, consistency: Consistency) -> Result<Ledger> {
        let mut retries = Retries::default();
        loop {
            let mut ledger = Ledger::default();
            for item in self.partition(layout::SLOTS, consistency).await? {
                if item.sk() == layout::LEDGER_HEAD {
                    ledger.head = item.doc()?;
                    continue;
                }
                let seat =
                    Seat { row: item.parse_sk(|sk| sk.parse().ok())?, fill: item.number("fill") };
                ledger.rows.insert(
                    seat.row,
                    (seat, item.contains_key("doc").then(|| item.doc()).transpose()?),
                );
            }
            if consistency == Consistency::Eventual || ledger.is_whole() {
                return Ok(ledger);
            }
            retries.pause().await?;
        }
    }

    async fn directory(&self, consistency: Consistency) -> Result<Directory> {
        let mut directory = Directory::default();
        for item in self.partition(layout::LANES, consistency).await? {
            if item.sk().starts_with(layout::HOLD_PREFIX) {
                directory.holds.push(item.doc()?);
            } else {
                directory
                    .shards
                    .entry(item.parse_sk(layout::parse_backlog)?)
                    .or_default()
                    .push(item);
            }
        }
        Ok(directory)
    }

    pub async fn front(&self, lane: &Lane, count: usize) -> Result<Front> {
        let items = self.range(&layout::queue(lane), None, count, Consistency::Strong).await?;
        let places =
            items.iter().map(|item| item.parse_sk(layout::parse_place)).collect::<Result<_>>()?;
        Ok(Front { places, is_all: items.len() < count })
    }

    /// How many are ahead of `place` in a lane, counting no further than `most`.
    pub async fn count_ahead(&self, lane: &Lane, place: Place, most: usize) -> Result<usize> {
        let Key { pk, sk } = Key::place(lane, place);
        let (mut count, mut before) = (0, Some(sk));
        while let Some(sk) = before.filter(|_| count < most) {
            let request = self.query_before(Key::new(&pk, sk), most - count).select(Select::Count);
            let page = request.send().await.map_err(Error::call)?;
            count += page.count.unsigned_abs() as usize;
            before = page.last_evaluated_key.map(|key| key.sk().to_owned());
        }
        Ok(count)
    }

    pub async fn put_hold(&self, hold: &Hold) -> Result<()> {
        self.write(|| vec![Action::put(Key::hold(hold)).with("doc", doc(hold))]).await.map(drop)
    }

    /// Drops empty lanes and old holds from the directory, and merges lanes' shards. What is in use
    /// just now is left for next time.
    pub async fn tidy(&self, now: Time) -> Result<()> {
        let Directory { shards, holds } = self.directory(Consistency::Strong).await?;
        let forgotten = holds.iter().filter(|hold| hold.is_forgotten(now)).map(|hold| {
            vec![
                Action::delete(Key::hold(hold))
                    .only_if(Guard::Other, "doc = :doc")
                    .value(":doc", doc(hold)),
            ]
        });
        let is_worth_it = |own: &[Item]| own.len() > 2 || shards.len() > LANES_LEFT_ALONE;
        let merges = shards
            .iter()
            .filter(|(_, own)| is_worth_it(own))
            .filter_map(|(lane, own)| merge(lane, own));
        let jobs: Vec<_> = forgotten.chain(merges).take(LANES_TIDIED_MAX).collect();
        futures::future::try_join_all(
            jobs.into_iter().map(|actions| self.write_unless_busy(actions)),
        )
        .await
        .map(drop)
    }
}

/// Drops a lane's shards if they add up to nothing, or else folds many into the first.
fn merge(lane: &Lane, shards: &[Item]) -> Option<Vec<Action>> {
    let is_empty = sum(shards) == Backlog::default();
    if !is_empty && shards.len() <= 2 {
        return None;
    }
    let first = Key::backlog(lane, 0);
    let dropped: Vec<_> =
        shards.iter().filter(|shard| is_empty || shard.sk() != first.sk).collect();
    let unchanged = "attribute_exists(pk) AND (ready = :ready OR attribute_not_exists(ready) AND :ready = :zero) \
                     AND (later = :later OR attribute_not_exists(later) AND :later = :zero)";
    let drops = dropped.iter().map(|shard| {
        (Action::delete(Key::new(layout::LANES, shard.sk())).only_if(Guard::Other, unchanged))
            .value(":ready", number(backlog(shard).ready))
            .value(":later", number(backlog(shard).delayed))
            .value(":zero", number(0))
    });
    Some(drops.chain(add_backlog(lane, 0, sum(dropped.iter().copied()))).collect())
}
