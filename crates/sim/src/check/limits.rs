//! The contract's limits, counted the slow and plain way.

use weir_core::config::Config;
use weir_core::workflow::{Status, Workflow};

pub struct Holder<'a> {
    workflow: &'a Workflow,
    height: i32,
}

impl<'a> Holder<'a> {
    /// `first_height` is for a workflow that has never started.
    pub fn of(workflow: &'a Workflow, first_height: i32) -> Self {
        Self { workflow, height: workflow.rank.as_ref().map_or(first_height, |rank| rank.height) }
    }

    fn has_worker(&self) -> bool {
        self.workflow.worker.is_some()
    }

    fn has_quotas(&self) -> bool {
        self.workflow.status != Status::Cancelling
    }
}

/// A limit that keeps `new` from starting beside `holders`.
pub fn obstacle(
    config: &Config,
    holders: &[Holder],
    new: &Holder,
    allows_exception: bool,
) -> Option<String> {
    let workflow = new.workflow;
    let definition = config.definition(&workflow.account, &workflow.definition)?;
    let is_child = workflow.parent.is_some();
    let is_full = |limit: i64, may_be_passed: bool, counts: &dyn Fn(&Holder) -> bool| {
        let mut counted = holders.iter().filter(|holder| counts(holder));
        let is_full = counted.clone().count() as i64 >= limit;
        is_full
            && !(may_be_passed
                && allows_exception
                && is_child
                && counted.all(|holder| {
                    holder.workflow.may_have_children() && holder.height > new.height
                }))
    };
    let is_reached = |limit, may_be_passed, counts: &dyn Fn(&Holder) -> bool| {
        limit > 0 && is_full(limit, may_be_passed, counts)
    };
    let workers_are_full = |limit: i64, counts: &dyn Fn(&Holder) -> bool| {
        let shares = std::iter::successors(Some(limit), |share| {
            Some(if *share > 1 { (share + 1) / 2 } else { 0 })
        });
        let is_level_full = |(level, share)| {
            is_full(share, true, &|holder| {
                holder.has_worker() && counts(holder) && (level == 0 || holder.height >= level)
            })
        };
        limit > 0 && (0..=new.height.max(0)).zip(shares).any(is_level_full)
    };
    let is_alike =
        |holder: &Holder| holder.has_quotas() && holder.workflow.definition == workflow.definition;

    let mut broken = Vec::new();
    for account in workflow.account.lineage_paths() {
        let settings = &config.account(account.as_str())?.settings;
        let is_inside = |holder: &Holder| account.contains(&holder.workflow.account);
        let is_top_level = |holder: &Holder| {
            is_inside(holder) && holder.has_quotas() && holder.workflow.parent.is_none()
        };
        let is_alike_inside = |holder: &Holder| is_inside(holder) && is_alike(holder);
        let system_limit = settings
            .limits
            .system_workflows
            .get(&workflow.definition)
            .filter(|_| definition.owner.is_root());
        let checks = [
            ("the pause", !is_child && settings.paused),
            (
                "the account total",
                !is_child && is_reached(settings.limits.concurrent_workflows, false, &is_top_level),
            ),
            (
                "the system workflow limit",
                is_reached(system_limit.copied().unwrap_or(0), true, &is_alike_inside),
            ),
            (
                "the definition limit",
                account == definition.owner
                    && is_reached(definition.settings.limit, true, &is_alike_inside),
            ),
            ("max_workers", workers_are_full(settings.limits.max_workers, &is_inside)),
        ];
        broken.extend(
            checks
                .into_iter()
                .filter(|(_, is_broken)| *is_broken)
                .map(|(name, _)| format!("{name} of {account}")),
        );
    }
    let parent = workflow
        .parent
        .as_ref()
        .and_then(|parent| config.definition(&workflow.account, &parent.definition));
    let is_sibling = |holder: &Holder| {
        holder.has_quotas() && holder.workflow.parent_id() == workflow.parent_id()
    };
    let checks = [
        ("the definition's pause", definition.settings.paused),
        (
            "max_parallel_children",
            parent.is_some_and(|parent| {
                is_reached(parent.settings.max_parallel_children, false, &is_sibling)
            }),
        ),
        ("the worker cap", workers_are_full(config.deployment().max_workers, &|_| true)),
    ];
    broken.extend(
        checks.into_iter().filter(|(_, is_broken)| *is_broken).map(|(name, _)| name.to_owned()),
    );
    broken.pop()
}
