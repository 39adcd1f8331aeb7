//! Small worlds from a seed. Slots are drawn with no regard to the limits, as if those had since
//! been lowered, and heights with little regard to `starts`, as if that had since been changed.

use std::time::Duration;

use fastrand::Rng;

use super::world::{NOW, Refused, World, id, slot};
use crate::account::{Account, Limits};
use crate::definition::Definition;
use crate::hold::HoldCause;
use crate::lane::{Lane, Parent};
use crate::ledger::Holding;
use crate::{AccountPath, Name};

/// `a-b` starts like `a`, and sorts between it and its sub-accounts.
const ACCOUNTS: [&str; 7] = ["root", "a", "a.x", "a.x.p", "a.y", "a-b", "c"];
/// Owner, name and `starts`. Two tenants have a definition of the same name.
const DEFINITIONS: [(&str, &str, &[&str]); 6] = [
    ("root", "leaf", &[]),
    ("root", "other", &[]),
    ("root", "mid", &["leaf"]),
    ("root", "top", &["other", "mid"]),
    ("a", "own", &["top"]),
    ("c", "own", &[]),
];

pub fn world(seed: u64) -> World {
    let mut rng = Rng::with_seed(seed);
    let strictness = rng.f64() * 0.6;
    let mut dice = Dice { rng, strictness };
    let mut world = World {
        cap: dice.rng.i64(0..12),
        accounts: ACCOUNTS.map(|path| (path.parse().unwrap(), dice.account())).into(),
        definitions: (DEFINITIONS.iter())
            .map(|(owner, own, starts)| {
                (owner.parse().unwrap(), name(own), dice.definition(starts))
            })
            .collect(),
        holds: (0..dice.rng.usize(..3)).map(|_| dice.refused()).collect(),
        served: dice.served(),
        overcount: dice.rng.i64(0..2),
        ..World::default()
    };
    let parents: Vec<_> = (0..3).map(|number| dice.parent(number)).collect();
    for _ in 0..dice.rng.usize(..7) {
        let holds = dice.pick(&[Holding::Both, Holding::Both, Holding::Worker, Holding::Quotas]);
        let mut slot = slot(&dice.lane(&parents), dice.rng.i32(0..4), holds);
        slot.is_parent |= dice.one_in(3);
        world.slots.push(slot);
    }
    let lanes: Vec<_> = (0..dice.rng.usize(1..9)).map(|_| dice.lane(&parents)).collect();
    for _ in 0..dice.rng.usize(1..20) {
        world.submit(dice.pick(&lanes), dice.rng.i64(-1..=1));
    }
    world
}

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

struct Dice {
    rng: Rng,
    /// How likely each limit is to be set.
    strictness: f64,
}

impl Dice {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.rng.choice(choices).unwrap().clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn limit(&mut self) -> i64 {
        if self.rng.f64() < self.strictness { self.rng.i64(1..=5) } else { self.rng.i64(-1..=0) }
    }

    fn path(&mut self) -> AccountPath {
        self.pick(&ACCOUNTS).parse().unwrap()
    }

    fn name_usable_in(&mut self, account: &AccountPath) -> Name {
        let usable =
            DEFINITIONS.iter().filter(|(owner, ..)| account.lineage().any(|s| s == *owner));
        self.pick(&usable.map(|(_, own, _)| name(own)).collect::<Vec<_>>())
    }

    fn account(&mut self) -> Account {
        // The limit on `own` has outlived a system workflow of that name, and binds nothing.
        let system_workflows = ["leaf", "mid", "own"].map(|each| (name(each), self.limit())).into();
        Account {
            limits: Limits {
                concurrent_workflows: self.limit(),
                system_workflows,
                max_workers: self.limit(),
                max_active: self.limit(),
            },
            weight: self.pick(&[1, 1, 2, 3, 1000]),
            paused: self.one_in(25),
            ..Account::default()
        }
    }

    fn definition(&mut self, starts: &[&str]) -> Definition {
        Definition {
            limit: self.limit(),
            max_parallel_children: self.limit(),
            paused: self.one_in(25),
            starts: starts.iter().map(|each| name(each)).collect(),
            ..Definition::default()
        }
    }

    fn refused(&mut self) -> Refused {
        let (cause, account) = match self.rng.bool() {
            true => (HoldCause::Capacity, None),
            false => (HoldCause::LaunchError, Some(self.path())),
        };
        let until = NOW + Duration::from_millis(self.rng.u64(0..2));
        Refused { definition: self.rng.usize(..DEFINITIONS.len()), account, cause, until }
    }

    fn served(&mut self) -> Vec<String> {
        let shares = ACCOUNTS.iter().flat_map(|path| [(*path).to_owned(), format!("{path}/")]);
        let mut shares: Vec<_> = shares.collect();
        self.rng.shuffle(&mut shares);
        shares.split_off(self.rng.usize(..=shares.len()))
    }

    fn parent(&mut self, number: usize) -> (AccountPath, Parent) {
        let (account, id) = (self.path(), id(1000 + number));
        let definition = self.name_usable_in(&account);
        let (height, depth) = (self.rng.i32(0..4), self.rng.u32(1..4));
        (account, Parent { id, definition, height, top: id, depth })
    }

    fn lane(&mut self, parents: &[(AccountPath, Parent)]) -> Lane {
        let (account, parent) = self.one_in(2).then(|| self.pick(parents)).unzip();
        let account = account.unwrap_or_else(|| self.path());
        let retry_height = self.one_in(8).then(|| self.rng.i32(0..3));
        Lane { definition: self.name_usable_in(&account), account, parent, height: retry_height }
    }
}
