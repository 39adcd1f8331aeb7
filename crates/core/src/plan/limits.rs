//! Every limit on a start, checked in the order in which a wait is explained.

use super::WaitingReason as Reason;
use super::usage::{Holders, Share, Usage};
use crate::config::{Config, DefinitionRecord};
use crate::hold::Hold;
use crate::lane::Lane;
use crate::{AccountPath, Refusal, Time, bound};

/// What keeps a lane from starting one more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Obstacle<'a> {
    PausedAccount(&'a str),
    PausedDefinition,
    Full { reason: Reason, limit: u64, in_use: u64, account: Option<&'a str> },
}

pub(super) fn obstacle<'a>(
    config: &'a Config,
    usage: &Usage<'a>,
    lane: &'a Lane,
    definition: &'a DefinitionRecord,
) -> Option<Obstacle<'a>> {
    let check =
        Check { config, usage, lane, definition, height: lane.start_height(definition.height) };
    check
        .pause()
        .or_else(|| check.account_total())
        .or_else(|| check.system_workflow())
        .or_else(|| check.definition_limit())
        .or_else(|| check.parallel_children())
        .or_else(|| check.workers())
        .or_else(|| check.reserve_for_children())
}

/// The back-off, if any, that ECS's refusals have put on a lane.
pub(super) fn hold<'a>(
    holds: &'a [Hold],
    lane: &Lane,
    definition: &DefinitionRecord,
    now: Time,
) -> Option<&'a Hold> {
    holds.iter().find(|hold| hold.until > now && hold.covers(definition, &lane.account))
}

pub(super) fn parent_definition<'a>(
    config: &'a Config,
    lane: &Lane,
) -> Option<&'a DefinitionRecord> {
    config.definition(&lane.account, &lane.parent.as_ref()?.definition)
}

struct Check<'a, 'u> {
    config: &'a Config,
    usage: &'u Usage<'a>,
    lane: &'a Lane,
    definition: &'a DefinitionRecord,
    height: i32,
}

impl<'a> Check<'a, '_> {
    fn pause(&self) -> Option<Obstacle<'a>> {
        let paused =
            self.config.lineage(&self.lane.account).find(|(_, record)| record.settings.paused);
        let account = paused
            .filter(|_| self.lane.parent.is_none())
            .map(|(path, _)| Obstacle::PausedAccount(path));
        account.or(self.definition.settings.paused.then_some(Obstacle::PausedDefinition))
    }

    fn account_total(&self) -> Option<Obstacle<'a>> {
        let mut accounts =
            self.config.lineage(&self.lane.account).filter(|_| self.lane.parent.is_none());
        accounts.find_map(|(path, record)| {
            let limit = bound(record.settings.limits.concurrent_workflows)?;
            full(Reason::AccountLimit, limit, self.usage.top_level(path), Some(path))
        })
    }

    fn system_workflow(&self) -> Option<Obstacle<'a>> {
        let mut accounts =
            self.config.lineage(&self.lane.account).filter(|_| self.definition.owner.is_root());
        accounts.find_map(|(path, record)| {
            let limit =
                bound(*record.settings.limits.system_workflows.get(&self.lane.definition)?)?;
            let holders = self.usage.workflows_of(path, &self.lane.definition);
            self.held_by(holders, i32::MIN, Reason::SystemWorkflowLimit, limit, Some(path))
        })
    }

    fn definition_limit(&self) -> Option<Obstacle<'a>> {
        let (limit, owner) =
            (bound(self.definition.settings.limit)?, self.definition.owner.as_str());
        let holders = self.usage.workflows_of(owner, &self.lane.definition);
        self.held_by(holders, i32::MIN, Reason::DefinitionLimit, limit, Some(owner))
    }

    fn parallel_children(&self) -> Option<Obstacle<'a>> {
        let limit =
            bound(parent_definition(self.config, self.lane)?.settings.max_parallel_children)?;
        full(
            Reason::ParallelChildrenLimit,
            limit,
            self.usage.children(self.lane.parent_id()?),
            None,
        )
    }

    fn workers(&self) -> Option<Obstacle<'a>> {
        worker_limits(self.config, &self.lane.account).find_map(|(limit, account)| {
            let reason = if account.is_some() { Reason::AccountWorkers } else { Reason::WorkerCap };
            self.held_by(self.workers_in(account), i32::MIN, reason, limit, account)
        })
    }

    /// Workflows of each height get half the workers of the height below, so that whatever they
    /// wait for always has room.
    fn reserve_for_children(&self) -> Option<Obstacle<'a>> {
        worker_limits(self.config, &self.lane.account).find_map(|(limit, account)| {
            (1..=self.height).find_map(|level| {
                let share = share_at(limit, level);
                self.held_by(
                    self.workers_in(account),
                    level,
                    Reason::ReservedForChildren,
                    share,
                    account,
                )
            })
        })
    }

    fn workers_in(&self, account: Option<&'a str>) -> &Holders {
        self.usage.workers_of(Share::Subtree(account.unwrap_or("root")))
    }

    /// Checks a limit against its `holders` at or above `floor`. If all are parents, a sub-workflow
    /// below them passes: they may all be waiting for it, which only a change of settings brings about.
    fn held_by(
        &self,
        holders: &Holders,
        floor: i32,
        reason: Reason,
        limit: u64,
        account: Option<&'a str>,
    ) -> Option<Obstacle<'a>> {
        let passes = self.lane.parent.is_some() && holders.are_all_above(floor, self.height);
        full(reason, limit, holders.count_from(floor), account).filter(|_| !passes)
    }
}

fn full(reason: Reason, limit: u64, in_use: u64, account: Option<&str>) -> Option<Obstacle<'_>> {
    (in_use >= limit).then_some(Obstacle::Full { reason, limit, in_use, account })
}

/// Each `max_workers` over `account`, and then the worker cap, which is no account's.
fn worker_limits<'a>(
    config: &'a Config,
    account: &'a AccountPath,
) -> impl Iterator<Item = (u64, Option<&'a str>)> {
    let accounts = config
        .lineage(account)
        .map(|(path, record)| (record.settings.limits.max_workers, Some(path)));
    accounts
        .chain([(config.deployment().max_workers, None)])
        .filter_map(|(limit, path)| Some((bound(limit)?, path)))
}

/// How many of `limit` workers may have at least `height`: half per level, rounded up, ending at 1.
fn share_at(limit: u64, height: i32) -> u64 {
    (0..height).fold(limit, |share, _| if share > 1 { share.div_ceil(2) } else { 0 })
}

/// Refuses a definition whose `starts` chain is too high for a worker limit over `account`.
pub(crate) fn check_chain_fits(
    config: &Config,
    account: &AccountPath,
    definition: &DefinitionRecord,
) -> Result<(), Refusal> {
    let height = definition.height;
    let Some((limit, path)) =
        worker_limits(config, account).find(|(limit, _)| share_at(*limit, height) == 0)
    else {
        return Ok(());
    };
    let scope =
        path.map_or("the worker cap".to_owned(), |path| format!("limits.max_workers of {path}"));
    let (name, needed) = (&definition.name, (1_u64 << (height - 1)) + 1);
    let cause = format_args!(
        "the starts chain of {name} needs a worker limit of at least {needed}, and {scope} is {limit}"
    );
    Err(Refusal::invalid("definition", cause))
}
