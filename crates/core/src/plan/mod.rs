//! The planner: which waiting workflows start now, and why the others wait.
//!
//! [`limits`] says whether a lane may start one more, [`order`] picks among those that may, and
//! both look at the [`usage`] derived from the ledger.

mod limits;
mod order;
mod overview;
pub mod usage;
mod waiting;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use crate::config::{Config, DefinitionRecord};
use crate::hold::Hold;
use crate::lane::{Backlog, Lane, Place};
use crate::ledger::Ledger;
use crate::{Time, WorkflowId};
pub(crate) use limits::check_chain_fits;
use order::{Contender, Turns};
pub use overview::Overview;
pub use waiting::{Waiting, WaitingReason};

/// What is started, what is waiting and what is held back, as read at one time.
#[derive(Clone, Debug, Default)]
pub struct Scene {
    pub ledger: Ledger,
    pub lanes: BTreeMap<Lane, Backlog>,
    pub holds: Vec<Hold>,
}

/// The front of a lane, as far as it has been read.
#[derive(Clone, Debug, Default)]
pub struct Front {
    pub places: Vec<Place>,
    /// Whether nothing is behind these.
    pub is_all: bool,
}

#[derive(Clone, Debug)]
pub struct Start<'a> {
    pub workflow: WorkflowId,
    pub lane: &'a Lane,
    pub definition: &'a DefinitionRecord,
    pub height: i32,
    /// The shares of the account tree whose turn this is.
    pub shares: Vec<String>,
}

#[derive(Debug)]
pub enum Plan<'a> {
    /// In order. Any subset of them is within every limit too.
    Starts(Vec<Start<'a>>),
    /// The plan depends on this many places at the front of each of these lanes.
    NeedsFronts(BTreeMap<&'a Lane, usize>),
}

/// Plans up to `starts_max` starts.
///
/// Whose turn it is follows from counts alone, so a first call with no `fronts` names the few lanes
/// that are worth reading, however many have work.
pub fn plan<'a>(
    config: &'a Config,
    scene: &'a Scene,
    fronts: &BTreeMap<Lane, Front>,
    starts_max: usize,
    now: Time,
) -> Plan<'a> {
    let mut usage = scene.usage();
    let mut turns = Turns::new(&scene.ledger.head.served);
    let mut contenders: Vec<_> = scene
        .lanes
        .iter()
        .filter_map(|(lane, backlog)| Contender::new(config, lane, *backlog, fronts.get(lane)))
        .filter(|contender| {
            limits::hold(&scene.holds, contender.lane, contender.definition, now).is_none()
        })
        .collect();
    let mut starts = Vec::new();
    let mut needs = BTreeMap::new();

    for _ in 0..starts_max {
        // A start never makes room, so a lane that is out stays out.
        contenders.retain(|each| {
            each.has_work()
                && limits::obstacle(config, &usage, each.lane, each.definition).is_none()
        });
        let finalists = order::finalists(config, &usage, &turns, &contenders);
        for unread in
            finalists.iter().map(|index| &contenders[*index]).filter(|each| each.next().is_none())
        {
            *needs.entry(unread.lane).or_insert(unread.taken) += 1;
        }
        // An unread lane sorts first, and stands in for its unknown workflow until it is read.
        let Some(winner) = finalists.into_iter().min_by_key(|index| contenders[*index].next())
        else {
            break;
        };
        let winner = &mut contenders[winner];
        starts.extend(winner.next().map(|place| winner.start(config, place)));
        winner.taken += 1;
        usage.add_start(winner.lane, winner.definition);
        turns.serve(&winner.shares);
    }
    if needs.is_empty() { Plan::Starts(starts) } else { Plan::NeedsFronts(needs) }
}

impl Start<'_> {
    /// The revisions of the settings that this start was checked against. Root's has the worker cap.
    pub fn relies_on(&self, config: &Config) -> Vec<u64> {
        let accounts = config.lineage(&self.lane.account).map(|(_, record)| record.revision);
        let parent = limits::parent_definition(config, self.lane).map(|parent| parent.revision);
        accounts.chain([self.definition.revision]).chain(parent).collect()
    }
}

impl Scene {
    /// Lanes whose account or definition no longer exists.
    pub fn orphaned_lanes<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = &'a Lane> {
        let ready =
            self.lanes.iter().filter(|(_, backlog)| backlog.ready > 0).map(|(lane, _)| lane);
        ready.filter(|lane| order::definition_of(config, lane).is_none())
    }
}
