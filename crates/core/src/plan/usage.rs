//! How much of each limit is in use, derived from the ledger's rows.

use std::collections::{BTreeMap, HashMap};

use crate::config::DefinitionRecord;
use crate::lane::Lane;
use crate::ledger::{Holding, Slot};
use crate::{AccountPath, Name, WorkflowId};

/// What competes for workers at one level of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Share<'a> {
    Subtree(&'a str),
    /// An account's own work, beside its sub-accounts.
    Own(&'a str),
}

impl<'a> Share<'a> {
    /// The shares that work in `account` belongs to, from root down.
    pub fn lineage(account: &'a AccountPath) -> impl Iterator<Item = Self> {
        account.lineage().map(Self::Subtree).chain([Self::Own(account.as_str())])
    }
}

/// The workflows that count toward one limit, by their [`standing`].
#[derive(Clone, Debug, Default)]
pub(super) struct Holders(BTreeMap<i32, u64>);

static NO_HOLDERS: Holders = Holders(BTreeMap::new());

/// The height at which a workflow counts. One that starts no others waits for nobody, so no
/// sub-workflow is below it.
fn standing(height: i32, is_parent: bool) -> i32 {
    if height > 0 || is_parent { height } else { i32::MIN }
}

impl Holders {
    fn add(&mut self, height: i32) {
        *self.0.entry(height).or_default() += 1;
    }

    /// How many are at least as high as `floor`.
    pub fn count_from(&self, floor: i32) -> u64 {
        self.0.range(floor..).map(|(_, count)| count).sum()
    }

    pub fn count(&self) -> u64 {
        self.count_from(i32::MIN)
    }

    /// Whether none of those at or above `floor` is as low as `height`.
    pub fn are_all_above(&self, floor: i32, height: i32) -> bool {
        self.0.range(floor..).next().is_none_or(|(lowest, _)| *lowest > height)
    }
}

#[derive(Debug, Default)]
pub struct Usage<'a> {
    workers: HashMap<Share<'a>, Holders>,
    top_level: HashMap<&'a str, u64>,
    by_definition: HashMap<(&'a str, &'a str), Holders>,
    children: HashMap<WorkflowId, u64>,
}

impl<'a> Usage<'a> {
    pub fn of(slots: impl Iterator<Item = &'a Slot>) -> Self {
        let mut usage = Self::default();
        slots.for_each(|slot| {
            let height = standing(slot.height, slot.is_parent);
            usage.add(&slot.account, &slot.definition, slot.parent, height, slot.holds)
        });
        usage
    }

    pub(super) fn add_start(&mut self, lane: &'a Lane, definition: &DefinitionRecord) {
        // A retry keeps the `starts` of its first start, which only its height tells of here.
        let is_parent = lane.height.is_none() && definition.height > 0;
        let height = standing(lane.start_height(definition.height), is_parent);
        self.add(&lane.account, &lane.definition, lane.parent_id(), height, Holding::Both);
    }

    fn add(
        &mut self,
        account: &'a AccountPath,
        definition: &'a Name,
        parent: Option<WorkflowId>,
        height: i32,
        holds: Holding,
    ) {
        if holds.worker() {
            Share::lineage(account)
                .for_each(|share| self.workers.entry(share).or_default().add(height));
        }
        if !holds.quotas() {
            return;
        }
        for step in account.lineage() {
            self.by_definition.entry((step, definition.as_str())).or_default().add(height);
            *self.top_level.entry(step).or_default() += u64::from(parent.is_none());
        }
        if let Some(parent) = parent {
            *self.children.entry(parent).or_default() += 1;
        }
    }

    /// The slots held in an account's subtree.
    pub fn workers(&self, account: &'a str) -> u64 {
        self.workers_of(Share::Subtree(account)).count()
    }

    /// What counts toward an account's `concurrent_workflows`.
    pub fn top_level(&self, account: &str) -> u64 {
        self.top_level.get(account).copied().unwrap_or(0)
    }

    /// The starting and running workflows of a definition in an account's subtree.
    pub fn workflows(&self, account: &'a str, definition: &'a Name) -> u64 {
        self.workflows_of(account, definition).count()
    }

    pub(super) fn workers_of(&self, share: Share<'a>) -> &Holders {
        self.workers.get(&share).unwrap_or(&NO_HOLDERS)
    }

    pub(super) fn workflows_of(&self, account: &'a str, definition: &'a Name) -> &Holders {
        self.by_definition.get(&(account, definition.as_str())).unwrap_or(&NO_HOLDERS)
    }

    pub(super) fn children(&self, parent: WorkflowId) -> u64 {
        self.children.get(&parent).copied().unwrap_or(0)
    }
}
