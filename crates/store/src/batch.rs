//! Changes to workflows, gathered into one transaction with all that follows from them.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use weir_core::ceiling::SHARDS;
use weir_core::json::Json;
use weir_core::lane::{Backlog, Lane};
use weir_core::ledger::Head;
use weir_core::workflow::footprint::Footprint;
use weir_core::workflow::{Family, Workflow};
use weir_core::{AccountPath, WorkflowId};

use crate::action::Action;
use crate::commit::HotLanes;
use crate::item::number;
use crate::layout::Key;
use crate::{
    Guard, Marker, MarkerKey, Payload, Source, ceilings, markers, scene, timers, workflows,
};

const ACTIONS_MAX: usize = 100;
/// The most that one more workflow adds: its own items, and counters or checks for seven accounts.
const ACTIONS_PER_WORKFLOW_MAX: usize = 16;
/// Leaves room for one more workflow under a transaction's 4 MB.
const BYTES_MAX: usize = 3_000_000;

/// Counters are summed here first, because a transaction may name each item only once.
#[derive(Clone, Default)]
pub struct Batch {
    actions: Vec<Action>,
    bytes: usize,
    checks: BTreeMap<Key, Action>,
    backlogs: BTreeMap<Lane, Backlog>,
    families: BTreeMap<WorkflowId, Family>,
    taken: BTreeMap<(AccountPath, Source), i64>,
    returned: BTreeMap<AccountPath, i64>,
    is_plan: bool,
}

impl Batch {
    /// Whether one more workflow might not fit.
    pub fn is_full(&self) -> bool {
        self.len() + ACTIONS_PER_WORKFLOW_MAX >= ACTIONS_MAX || self.bytes > BYTES_MAX
    }

    /// Adds a new workflow. For a top-level one, also call [`take_room`](Self::take_room).
    pub fn create(&mut self, workflow: &Workflow) {
        self.push(
            workflows::put(workflow)
                .only_if(Guard::Workflow(workflow.id), "attribute_not_exists(pk)"),
        );
        self.move_footprint(workflow, Footprint::default());
    }

    /// Replaces `before`, if it is still current, with `after` as its next version.
    pub fn update(&mut self, before: &Workflow, after: &mut Workflow) {
        after.version = before.version + 1;
        self.push(workflows::if_unchanged(workflows::put(after), before));
        self.move_footprint(after, before.footprint());
    }

    /// Removes an expired workflow with its attachments.
    pub fn purge(&mut self, workflow: &Workflow) {
        self.push(workflows::if_unchanged(Action::delete(Key::workflow(workflow.id)), workflow));
        let attachments = [
            Payload::Input.key(workflow.id),
            Payload::Output.key(workflow.id),
            Key::family(workflow.id),
        ];
        self.actions.extend(attachments.map(Action::delete));
        self.actions.extend(timers::change(workflow.id, workflow.timer(), None));
    }

    pub fn attach(&mut self, id: WorkflowId, kind: Payload, value: &Json) {
        self.push(kind.put(id, value));
    }

    /// Claims an idempotency key that is free, or that holds the outdated `replaced`.
    pub fn mark(&mut self, key: &MarkerKey, marker: &Marker, replaced: Option<&Marker>) {
        self.push(markers::claim(key, marker, replaced));
    }

    /// Counts one more workflow under an account's ceiling.
    pub fn take_room(&mut self, account: AccountPath, source: Source) {
        *self.taken.entry((account, source)).or_default() += 1;
    }

    /// Makes this the commit of a plan, which fails if another came first.
    pub fn advance_ledger(&mut self, head: &Head) {
        self.push(scene::put_head(head));
        self.is_plan = true;
    }

    pub fn require_unchanged(&mut self, workflow: &Workflow) {
        self.check(Key::workflow(workflow.id), |check| workflows::if_unchanged(check, workflow));
    }

    pub fn require_current(&mut self, revision: u64) {
        self.check(Key::revision(revision), |check| {
            check.only_if(Guard::Revision(revision), "attribute_exists(pk)")
        });
    }

    /// Requires that a parent's children have all ended, as `family` shows them.
    pub fn require_children_ended(&mut self, parent: WorkflowId, family: Family) {
        let condition = "(attribute_not_exists(pk) OR unended = :zero) AND (attribute_not_exists(fatal) OR fatal = :fatal)";
        self.check(Key::family(parent), |check| {
            check
                .only_if(Guard::Other, condition)
                .value(":zero", number(0))
                .value(":fatal", number(family.fatal))
        });
    }

    /// A plan is too urgent to queue, a lone write is cheaper outside a transaction, and a large
    /// batch leaves little room for others.
    pub(crate) fn is_worth_sharing(&self) -> bool {
        !self.is_plan && (2..=ACTIONS_MAX / 2).contains(&self.len())
    }

    pub(crate) fn has_room_for(&self, other: &Self) -> bool {
        self.len() + other.len() <= ACTIONS_MAX && self.bytes + other.bytes <= BYTES_MAX
    }

    /// Adds all of `other`'s writes and conditions. Neither is a plan. The result may name an item twice.
    pub(crate) fn absorb(&mut self, other: Self) {
        let Self { actions, bytes, checks, backlogs, families, taken, returned, is_plan: _ } =
            other;
        self.actions.extend(actions);
        self.bytes += bytes;
        for (key, check) in checks {
            let replaced = self.checks.insert(key, check.clone());
            self.actions.extend(replaced.filter(|replaced| *replaced != check));
        }
        add_up(&mut self.backlogs, backlogs);
        add_up(&mut self.families, families);
        add_up(&mut self.taken, taken);
        add_up(&mut self.returned, returned);
    }

    fn len(&self) -> usize {
        let counters =
            self.backlogs.len() + self.families.len() + self.taken.len() + self.returned.len();
        self.actions.len() + self.checks.len() + counters
    }

    fn push(&mut self, action: Action) {
        self.bytes += action.bytes();
        self.actions.push(action);
    }

    fn check(&mut self, key: Key, condition: impl FnOnce(Action) -> Action) {
        self.checks.entry(key).or_insert_with_key(|key| condition(Action::check(key.clone())));
    }

    /// Writes the difference between what `workflow` held `before` and what it holds now.
    fn move_footprint(&mut self, workflow: &Workflow, before: Footprint) {
        let after = workflow.footprint();
        if before.backlog != after.backlog {
            self.move_in_lanes(workflow, before.backlog, after.backlog);
        }
        if before.slot != after.slot {
            let freed = before.slot.map(|(seat, _)| scene::put_row(seat, None));
            self.actions
                .extend(after.slot.map(|(seat, slot)| scene::put_row(seat, Some(&slot))).or(freed));
        }
        self.actions.extend(timers::change(workflow.id, before.timer, after.timer));
        if let Some(key) = MarkerKey::dedupe(workflow).filter(|_| before.dedupes != after.dedupes) {
            let marker = Marker::dedupe(workflow.id);
            self.push(if after.dedupes {
                markers::claim(&key, &marker, None)
            } else {
                markers::release(&key)
            });
        }
        if before.active && !after.active {
            workflow
                .account
                .lineage_paths()
                .for_each(|account| *self.returned.entry(account).or_default() += 1);
        }
        if let Some(parent) = workflow.parent.as_ref().filter(|_| before.family != after.family) {
            let change = after.family - before.family;
            *self.families.entry(parent.id).or_default() += Family { descendants: 0, ..change };
            self.families.entry(parent.top).or_default().descendants += change.descendants;
        }
    }

    fn move_in_lanes(
        &mut self,
        workflow: &Workflow,
        left: Option<(Lane, Backlog)>,
        joined: Option<(Lane, Backlog)>,
    ) {
        for (part, sign, write) in
            [(left, -1, Action::delete as fn(Key) -> Action), (joined, 1, Action::put)]
        {
            let Some((lane, Backlog { ready, delayed })) = part else { continue };
            if ready > 0 {
                self.actions.push(write(Key::place(&lane, workflow.place())));
            }
            *self.backlogs.entry(lane).or_default() +=
                Backlog { ready: sign * ready, delayed: sign * delayed };
        }
    }

    pub(crate) fn actions(&self, hot_lanes: &HotLanes) -> Vec<Action> {
        // One shard for all counters, so that a batch has one chance to meet another, not several.
        let any_shard = fastrand::usize(..SHARDS);
        let backlogs = self.backlogs.iter().filter_map(|(lane, change)| {
            let shard = match hot_lanes.contains(lane) {
                _ if self.is_plan => scene::DISPATCH_SHARD,
                true => any_shard,
                false => 0,
            };
            scene::add_backlog(lane, shard, *change)
        });
        let families = self
            .families
            .iter()
            .filter_map(|(parent, change)| workflows::add_to_family(*parent, *change));
        let taken = self
            .taken
            .iter()
            .map(|((account, source), count)| ceilings::take(account, *source, any_shard, *count));
        // Not the shard that room is taken from, which the same transaction may do.
        let next_shard = (any_shard + 1) % SHARDS;
        let returned = self
            .returned
            .iter()
            .filter_map(|(account, count)| ceilings::give_back(account, next_shard, *count));
        let fixed = self.actions.iter().chain(self.checks.values()).cloned();
        fixed.chain(backlogs).chain(families).chain(taken).chain(returned).collect()
    }
}

fn add_up<K: Ord, V: AddAssign + Default>(totals: &mut BTreeMap<K, V>, more: BTreeMap<K, V>) {
    more.into_iter().for_each(|(key, amount)| *totals.entry(key).or_default() += amount);
}
