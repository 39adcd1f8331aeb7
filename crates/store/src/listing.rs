//! Finding workflows through the secondary indexes, which may lag and so only nominate.
//!
//! Each index has a partition per status, ordered by id. A listing merges up to six of them.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use weir_core::workflow::{Status, Workflow};
use weir_core::{AccountPath, Name, WorkflowId};

use crate::action::Action;
use crate::item::{Attributes, Item, text};
use crate::{Error, Result, Store};

/// Each index's name and hash key.
pub(crate) const INDEXES: [(&str, &str); 3] = [BY_STATUS, BY_TENANT, BY_PARENT];
const BY_STATUS: (&str, &str) = ("by_status", "status_key");
const BY_TENANT: (&str, &str) = ("by_tenant", "tenant_key");
const BY_PARENT: (&str, &str) = ("by_parent", "parent_key");

/// Bound the work of one page whose filter matches little. It then comes back short, with a cursor.
const ROUNDS_MAX: usize = 10;
const ENTRIES_PER_ROUND: usize = 1000;

#[derive(Clone, Debug)]
pub enum Scope {
    Subtree(AccountPath),
    ChildrenOf(WorkflowId),
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub scope: Scope,
    /// Starting and running share a partition, so asking for one nominates both.
    pub statuses: Vec<Status>,
    pub definition: Option<Name>,
    pub ids: std::ops::RangeInclusive<WorkflowId>,
}

#[derive(Debug)]
pub struct Nominees {
    /// Newest first.
    pub ids: Vec<WorkflowId>,
    /// The newest id that is still to be looked at.
    pub rest: Option<WorkflowId>,
}

/// Starting and running are one, which saves a write to every index for each workflow.
fn partition(status: Status) -> &'static str {
    if status == Status::Starting { Status::Running } else { status }.into()
}

pub(crate) fn index(put: Action, workflow: &Workflow) -> Action {
    let (status, account) = (partition(workflow.status), &workflow.account);
    (put.with("id", text(workflow.id.to_string())))
        .with("account", text(account.as_str()))
        .with("definition", text(workflow.definition.as_str()))
        .with(BY_STATUS.1, text(status))
        .with(
            BY_TENANT.1,
            (!account.is_root()).then(|| text(format!("{}#{status}", account.tenant()))),
        )
        .with(BY_PARENT.1, workflow.parent_id().map(|parent| text(format!("{parent}#{status}"))))
}

impl Scope {
    fn holds(&self, entry: &Item) -> bool {
        match self {
            Self::Subtree(scope) => entry
                .text("account")
                .and_then(|path| path.parse().ok())
                .is_some_and(|path| scope.contains(&path)),
            Self::ChildrenOf(_) => true,
        }
    }
}

impl Store {
    /// Up to `limit` workflows that the indexes hold for `listing`.
    pub async fn nominate(&self, listing: &Listing, limit: usize) -> Result<Nominees> {
        let statuses = listing.statuses.iter().filter(|_| !listing.ids.is_empty());
        // For each partition that is not exhausted, the newest id that is still unread.
        let mut unread: BTreeMap<_, _> =
            statuses.map(|status| (*status, *listing.ids.end())).collect();
        if unread.contains_key(&Status::Running) {
            unread.remove(&Status::Starting);
        }
        let mut found = BTreeSet::new();
        let mut horizon = unread.values().copied().max();
        for round in 0..ROUNDS_MAX {
            let count = if round == 0 { limit + 1 } else { ENTRIES_PER_ROUND };
            let Some(newest) = horizon.filter(|newest| found.range(newest..).count() < limit)
            else {
                break;
            };
            let behind: Vec<_> = unread
                .extract_if(.., |_, from| *from == newest)
                .map(|(status, _)| status)
                .collect();
            let pages = try_join_all(
                behind.iter().map(|status| self.read_index(listing, *status, newest, count, false)),
            )
            .await?;
            for (status, (ids, rest)) in behind.into_iter().zip(pages) {
                found.extend(ids);
                unread.extend(rest.map(|rest| (status, rest)));
            }
            horizon = unread.values().copied().max();
        }
        // Below the horizon, some partition may hold newer ones than those found.
        let mut certain = found.into_iter().rev().take_while(|id| Some(*id) > horizon);
        let ids = certain.by_ref().take(limit).collect();
        Ok(Nominees { ids, rest: certain.next().or(horizon) })
    }

    /// The oldest `limit` workflows that the index holds as pending.
    pub async fn oldest_pending(&self, limit: usize) -> Result<Vec<WorkflowId>> {
        let ids = WorkflowId::MIN..=WorkflowId::MAX;
        let all = Listing {
            scope: Scope::Subtree(AccountPath::root()),
            statuses: Vec::new(),
            definition: None,
            ids,
        };
        Ok(self.read_index(&all, Status::Pending, WorkflowId::MAX, limit, true).await?.0)
    }

    /// The matches among `count` entries of one partition, and the id just below them if there is more.
    async fn read_index(
        &self,
        listing: &Listing,
        status: Status,
        newest: WorkflowId,
        count: usize,
        oldest_first: bool,
    ) -> Result<(Vec<WorkflowId>, Option<WorkflowId>)> {
        let status = partition(status);
        let ((index, hash_key), value) = match &listing.scope {
            Scope::Subtree(account) if account.is_root() => (BY_STATUS, status.to_owned()),
            Scope::Subtree(account) => (BY_TENANT, format!("{}#{status}", account.tenant())),
            Scope::ChildrenOf(parent) => (BY_PARENT, format!("{parent}#{status}")),
        };
        let request = (self.client.query().table_name(&*self.table).index_name(index))
            .key_condition_expression(format!(
                "{hash_key} = :key AND id BETWEEN :oldest AND :newest"
            ))
            .expression_attribute_values(":key", text(value))
            .expression_attribute_values(":oldest", text(listing.ids.start().to_string()))
            .expression_attribute_values(":newest", text(newest.to_string()))
            .scan_index_forward(oldest_first)
            .limit(count as i32);
        let request = match &listing.definition {
            Some(name) => request
                .filter_expression("#definition = :definition")
                .expression_attribute_names("#definition", "definition")
                .expression_attribute_values(":definition", text(name.as_str())),
            None => request,
        };
        let page = request.send().await.map_err(Error::call)?;
        let id = |entry: &Item| entry.text("id")?.parse::<WorkflowId>().ok();
        let ids =
            page.items().iter().filter(|entry| listing.scope.holds(entry)).filter_map(id).collect();
        let rest = page.last_evaluated_key().and_then(id).map(WorkflowId::previous);
        Ok((ids, rest.filter(|rest| listing.ids.contains(rest))))
    }
}
