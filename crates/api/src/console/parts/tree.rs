//! The account tree, with each account's use against its limits.

use std::collections::BTreeSet;

use maud::{Markup, html};
use weir_core::access::{Caller, Grant, Role};
use weir_core::view::AccountView;
use weir_core::{AccountPath, Name, bound};
use weir_engine::{PageQuery, Principal};

use super::text::number;
use super::widgets::{gauge, paused_badge};
use crate::console::layout::last_segment;
use crate::console::links;
use crate::console::session::Session;

/// The accounts below `top`, each just before its own subtree.
pub async fn below(session: &Session, top: &AccountPath) -> weir_engine::Result<Vec<AccountView>> {
    session.authorize(top, Role::Viewer)?;
    // The engine lists a key's whole subtree, so ask with no more reach than is needed.
    let caller = Caller::Key(Grant { account: top.clone(), role: Role::Viewer });
    let by = Principal { caller, ..session.by.clone() };
    let (mut accounts, mut query) = (Vec::new(), PageQuery::default());
    loop {
        let page = session.engine.accounts(&by, &query).await?;
        accounts.extend(page.accounts.into_iter().filter(|account| account.path != *top));
        query.cursor = page.next;
        if query.cursor.is_none() {
            return Ok(accounts);
        }
    }
}

/// The use and the bound of each system workflow limit.
pub fn system_limits(account: &AccountView) -> impl Iterator<Item = (&Name, u64, u64)> {
    account.settings.limits.system_workflows.iter().filter_map(|(name, limit)| {
        Some((name, *account.usage.system_workflows.get(name)?, bound(*limit)?))
    })
}

/// An account whose parent is in the table is indented under it. Any other shows its whole path.
pub fn table(accounts: &[&AccountView]) -> Markup {
    let listed: BTreeSet<_> = accounts.iter().map(|account| account.path.as_str()).collect();
    let depth = |path: &AccountPath| {
        let above = std::iter::successors(path.parent(), AccountPath::parent);
        above.take_while(|above| listed.contains(above.as_str())).count()
    };
    html! {
        table.tree {
            thead { tr {
                th { "Account" }
                th { "Workers" }
                th { "Concurrent workflows" }
                th { "System workflows" }
                th { "Backlog" }
                th.number { "Waiting" }
            } }
            tbody { @for account in accounts { (row(account, depth(&account.path))) } }
        }
    }
}

fn row(account: &AccountView, depth: usize) -> Markup {
    let AccountView { path, settings, usage } = account;
    let limits = &settings.limits;
    html! {
        tr {
            th.lead scope="row" data-depth=(depth) {
                a href=(links::account(path)) title=(path) {
                    @if depth == 0 { (path) } @else { (last_segment(path)) }
                }
                @if settings.weight != 1 { span.note { "weight " (settings.weight) } }
                (paused_badge(settings.paused))
            }
            td data-label="Workers" { (gauge(usage.workers, bound(limits.max_workers))) }
            td data-label="Concurrent" {
                (gauge(usage.concurrent_workflows, bound(limits.concurrent_workflows)))
            }
            td.system {
                @for (name, in_use, limit) in system_limits(account) {
                    .named { (gauge(in_use, Some(limit))) span { (name) } }
                }
            }
            td data-label="Backlog" { (gauge(usage.active, bound(limits.max_active))) }
            td.number data-label="Waiting" {
                @if usage.pending == 0 { span.zero { "0" } } @else {
                    a href=(links::workflows(path, &[("status", "pending")])) { (number(usage.pending)) }
                }
            }
        }
    }
}
