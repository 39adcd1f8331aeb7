//! All that a plan depends on, as plain lists.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::account::Account;
use crate::config::{Change, Config, Deployment, Entry};
use crate::definition::Definition;
use crate::hold::{Hold, HoldCause};
use crate::lane::{Lane, Place};
use crate::ledger::{Holding, Seat, Slot};
use crate::plan::{Front, Plan, Scene, plan};
use crate::{AccountPath, Name, Time, WorkflowId};

pub const NOW: Time = Time::from_millis(1_000_000);

#[derive(Clone, Debug, Default)]
pub struct World {
    pub cap: i64,
    /// Root is first.
    pub accounts: Vec<(AccountPath, Account)>,
    pub definitions: Vec<(AccountPath, Name, Definition)>,
    pub slots: Vec<Slot>,
    pub waiting: Vec<(Lane, Place)>,
    pub holds: Vec<Refused>,
    /// From the share served longest ago to the latest. `acme/` is acme's own work.
    pub served: Vec<String>,
    /// How far each lane's count is ahead of its queue, as just after a cancel.
    pub overcount: i64,
}

/// A launch that ECS refused.
#[derive(Clone, Debug)]
pub struct Refused {
    /// An index of [`World::definitions`].
    pub definition: usize,
    pub account: Option<AccountPath>,
    pub cause: HoldCause,
    pub until: Time,
}

pub struct Outcome {
    /// Each with its height.
    pub starts: Vec<(WorkflowId, i32)>,
    /// What the ledger's head is to remember as served.
    pub shares: Vec<String>,
    pub lanes_read: usize,
}

/// A lower number is older.
pub fn id(number: usize) -> WorkflowId {
    WorkflowId::first_at(Time::from_millis(number as i64))
}

pub fn slot(lane: &Lane, height: i32, holds: Holding) -> Slot {
    Slot {
        workflow: WorkflowId::MAX,
        account: lane.account.clone(),
        definition: lane.definition.clone(),
        parent: lane.parent_id(),
        height,
        is_parent: height > 0,
        holds,
        running: false,
    }
}

impl World {
    pub fn submit(&mut self, lane: Lane, priority: i64) -> WorkflowId {
        let workflow = id(self.waiting.len());
        self.waiting.push((lane, Place { priority: Reverse(priority), workflow }));
        workflow
    }

    pub fn config(&self) -> Config {
        let accounts = self.accounts.iter().cloned().map(|(path, settings)| match path.is_root() {
            true => Change::Root {
                settings,
                deployment: Deployment { max_workers: self.cap, ..Deployment::default() },
            },
            false => Change::Account { path, created: 0, settings: Some(settings) },
        });
        let definitions = self.definitions.iter().cloned().map(|(owner, name, settings)| {
            Change::Definition { owner, name, settings: Some(settings.into()) }
        });
        // Definitions go first, so that each one's revision is its index.
        let changes = definitions.chain(accounts).zip(0..);
        Config::default().with(changes.map(|(change, revision)| Entry { revision, change }))
    }

    pub fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        scene.ledger.head.served = self.served.clone();
        for (slot, row) in self.slots.iter().zip(0..) {
            scene.ledger.rows.insert(row, (Seat { row, fill: 0 }, Some(slot.clone())));
        }
        for (lane, _) in &self.waiting {
            scene.lanes.entry(lane.clone()).or_default().ready += 1;
        }
        scene.lanes.values_mut().for_each(|backlog| backlog.ready += self.overcount);
        scene.holds.extend(self.holds.iter().map(|refused| Hold {
            definition_revision: refused.definition as u64,
            account: refused.account.clone(),
            cause: refused.cause,
            message: String::new(),
            until: refused.until,
            repeats: 0,
        }));
        scene
    }

    /// Plans as the dispatcher does, reading a lane only when and as far as the planner asks.
    pub fn plan(&self, most: usize) -> Outcome {
        let (config, scene) = (self.config(), self.scene());
        let mut fronts = BTreeMap::<Lane, Front>::new();
        let starts = loop {
            let needs = match plan(&config, &scene, &fronts, most, NOW) {
                Plan::Starts(starts) => break starts,
                Plan::NeedsFronts(needs) => needs,
            };
            for (lane, count) in needs {
                let earlier = fronts.insert(lane.clone(), self.front(lane, count));
                let is_news = earlier.is_none_or(|read| !read.is_all && read.places.len() < count);
                assert!(is_news, "the planner asks again for what it has of {lane:?}");
            }
        };
        Outcome {
            starts: starts.iter().map(|start| (start.workflow, start.height)).collect(),
            shares: starts.into_iter().flat_map(|start| start.shares).collect(),
            lanes_read: fronts.len(),
        }
    }

    fn front(&self, lane: &Lane, count: usize) -> Front {
        let own = self.waiting.iter().filter(|(other, _)| other == lane);
        let mut places: Vec<_> = own.map(|(_, place)| *place).collect();
        places.sort();
        places.truncate(count);
        Front { is_all: places.len() < count, places }
    }
}
