//! The rules of `docs/limits.md`, done the slow way: one start at a time, with everything counted
//! again for each. It shares no logic with the planner.

use super::world::{NOW, World, slot};
use crate::account::Account;
use crate::definition::Definition;
use crate::hold::HoldCause;
use crate::lane::{Lane, Place};
use crate::ledger::{Holding, Slot};
use crate::plan::WaitingReason as Reason;
use crate::{AccountPath, Name, WorkflowId};

/// Each with its height.
pub fn starts(world: &World, most: usize) -> Vec<(WorkflowId, i32)> {
    let (mut world, mut starts) = (world.clone(), Vec::new());
    while let Some((lane, place)) = winner(&world).filter(|_| starts.len() < most) {
        let height = height(&world, &lane);
        world.waiting.retain(|(_, other)| *other != place);
        let mut slot = slot(&lane, height, Holding::Both);
        slot.is_parent |=
            lane.height.is_none() && chain_below(&world, &lane.account, &lane.definition) > 0;
        world.slots.push(slot);
        world.served.extend(shares(&lane.account));
        starts.push((place.workflow, height));
    }
    starts
}

pub fn reason(world: &World, lane: &Lane) -> Reason {
    let (index, owner, definition) = resolve(world, &lane.account, &lane.definition);
    let (is_child, height) = (lane.parent.is_some(), height(world, lane));
    let any_account = |test: &dyn Fn(&str, &Account) -> bool| {
        let mut above =
            world.accounts.iter().filter(|(path, _)| within(path.as_str(), &lane.account));
        above.any(|(path, account)| test(path.as_str(), account))
    };
    let in_quotas = |scope: &str, counts: &dyn Fn(&Slot) -> bool| {
        heights(world, |s| s.holds != Holding::Worker && within(scope, &s.account) && counts(s))
    };
    let namesakes = |scope: &str| in_quotas(scope, &|slot| slot.definition == lane.definition);
    let workers =
        |scope: &str| heights(world, |s| s.holds != Holding::Quotas && within(scope, &s.account));
    let is_full = |limit: i64, holders: &[i32]| limit > 0 && holders.len() as i64 >= limit;
    let passes = |holders: &[i32]| is_child && holders.iter().all(|holder| height < *holder);
    let blocks = |limit: i64, holders: Vec<i32>| is_full(limit, &holders) && !passes(&holders);
    let reserves = |limit: i64, scope: &str| {
        (1..=height).any(|level| {
            let holders: Vec<_> = workers(scope).into_iter().filter(|h| *h >= level).collect();
            let open = halvings(limit).get(level as usize).copied().unwrap_or(0);
            limit > 0 && holders.len() as i64 >= open && !passes(&holders)
        })
    };

    if definition.paused || !is_child && any_account(&|_, account| account.paused) {
        Reason::Paused
    } else if any_account(&|path, account| {
        let top_level = in_quotas(path, &|slot| slot.parent.is_none());
        !is_child && is_full(account.limits.concurrent_workflows, &top_level)
    }) {
        Reason::AccountLimit
    } else if any_account(&|path, account| {
        let limit = account.limits.system_workflows.get(&lane.definition);
        owner.is_root() && limit.is_some_and(|limit| blocks(*limit, namesakes(path)))
    }) {
        Reason::SystemWorkflowLimit
    } else if blocks(definition.limit, namesakes(owner.as_str())) {
        Reason::DefinitionLimit
    } else if lane.parent.as_ref().is_some_and(|parent| {
        let limit = resolve(world, &lane.account, &parent.definition).2.max_parallel_children;
        is_full(limit, &in_quotas("root", &|slot| slot.parent == Some(parent.id)))
    }) {
        Reason::ParallelChildrenLimit
    } else if any_account(&|path, account| blocks(account.limits.max_workers, workers(path))) {
        Reason::AccountWorkers
    } else if blocks(world.cap, workers("root")) {
        Reason::WorkerCap
    } else if reserves(world.cap, "root")
        || any_account(&|path, account| reserves(account.limits.max_workers, path))
    {
        Reason::ReservedForChildren
    } else {
        let hold = world.holds.iter().find(|hold| {
            let covers = hold.account.as_ref().is_none_or(|held| *held == lane.account);
            hold.definition == index && covers && hold.until > NOW
        });
        hold.map_or(Reason::Next, |hold| match hold.cause {
            HoldCause::Capacity => Reason::Capacity,
            HoldCause::LaunchError => Reason::LaunchError,
        })
    }
}

/// Goes down the tree among all that may start.
fn winner(world: &World) -> Option<(Lane, Place)> {
    let mut left = world.waiting.clone();
    left.retain(|(lane, _)| reason(world, lane) == Reason::Next);
    let levels = left.iter().map(|(lane, _)| shares(&lane.account).len()).max()?;
    for level in 0..levels {
        let share_of = |lane: &Lane| shares(&lane.account).get(level).cloned();
        let rivals = left.iter().filter_map(|(lane, _)| share_of(lane));
        let best = rivals.min_by_key(|share| claim(world, share, &left));
        left.retain(|(lane, _)| share_of(lane) == best);
    }
    left.into_iter().min_by_key(|(lane, place)| {
        let depth = lane.parent.as_ref().map_or(0, |parent| parent.depth);
        (-i64::from(depth), -place.priority.0, place.workflow)
    })
}

/// The least goes first.
fn claim(world: &World, share: &str, startable: &[(Lane, Place)]) -> impl Ord + use<> {
    /// Every weight that the worlds use divides this.
    const SCALE: i64 = 3000;
    let holds = |account: &AccountPath| shares(account).iter().any(|each| each == share);
    let workers = heights(world, |slot| slot.holds != Holding::Quotas && holds(&slot.account));
    let is_stuck = startable.iter().any(|(lane, _)| {
        let is_below_all = workers.iter().min().is_some_and(|lowest| height(world, lane) < *lowest);
        holds(&lane.account) && lane.parent.is_some() && is_below_all
    });
    let account = world.accounts.iter().find(|(path, _)| path.as_str() == share);
    let weight = account.map_or(1, |(_, account)| account.weight);
    let last_served = world.served.iter().rposition(|served| served == share);
    let by_name = (account.is_none(), share.to_owned());
    (!is_stuck, workers.len() as i64 * SCALE / weight, last_served, by_name)
}

/// `a.x` gives `a`, `a.x` and `a.x/`, which is its own work.
fn shares(account: &AccountPath) -> Vec<String> {
    let segments: Vec<_> = account.as_str().split('.').filter(|each| *each != "root").collect();
    let subtrees = (1..=segments.len()).map(|count| segments[..count].join("."));
    subtrees.chain([format!("{account}/")]).collect()
}

fn within(scope: &str, account: &AccountPath) -> bool {
    scope == "root" || format!("{account}.").starts_with(&format!("{scope}."))
}

/// Those that start no others are below every height.
fn heights(world: &World, counts: impl Fn(&Slot) -> bool) -> Vec<i32> {
    let counted = world.slots.iter().filter(|slot| counts(slot));
    counted.map(|slot| if slot.is_parent { slot.height } else { i32::MIN }).collect()
}

/// 5 gives 5, 3, 2, 1.
fn halvings(limit: i64) -> Vec<i64> {
    std::iter::successors(Some(limit), |last| (*last > 1).then_some((last + 1) / 2)).collect()
}

fn resolve<'a>(
    world: &'a World,
    account: &AccountPath,
    name: &Name,
) -> (usize, &'a AccountPath, &'a Definition) {
    let usable =
        |(owner, own, _): &(AccountPath, _, _)| own == name && within(owner.as_str(), account);
    let index = world.definitions.iter().position(usable).unwrap();
    (index, &world.definitions[index].0, &world.definitions[index].2)
}

fn height(world: &World, lane: &Lane) -> i32 {
    let own = chain_below(world, &lane.account, &lane.definition);
    let capped = lane.parent.as_ref().map_or(own, |parent| own.min(parent.height - 1));
    lane.height.unwrap_or(capped)
}

fn chain_below(world: &World, account: &AccountPath, name: &Name) -> i32 {
    let starts = &resolve(world, account, name).2.starts;
    starts.iter().map(|child| chain_below(world, account, child) + 1).max().unwrap_or(0)
}
