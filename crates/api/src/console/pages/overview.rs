//! An account at a glance: its use, what holds its work back, and its busiest sub-accounts.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use maud::{Markup, html};
use weir_core::access::Role;
use weir_core::view::AccountView;
use weir_core::{AccountPath, bound};
use weir_engine::PageQuery;

use crate::console::layout::{Page, Tab};
use crate::console::parts::text::{count, number};
use crate::console::parts::widgets::{account_pause_button, card, gauge, percent};
use crate::console::parts::{holdups, tree};
use crate::console::session::Session;
use crate::console::{Answer, links};
use crate::extract::Segments;

const ACCOUNTS_SHOWN: usize = 20;
/// The stylesheet has this many colours for them.
const SHARES_SHOWN: usize = 6;

pub async fn own(session: Session) -> Answer {
    page(&session, &session.grant.account).await
}

pub async fn show(session: Session, path: Segments) -> Answer {
    page(&session, &path.account()?).await
}

async fn page(session: &Session, path: &AccountPath) -> Answer {
    let Session { engine, by, .. } = session;
    let account = engine.account(by, path).await?;
    let holdups = engine.holdups(by, path).await?;
    let below = tree::below(session, path).await?;
    let one = PageQuery { limit: Some(1), cursor: None };
    let can_run = !engine.definitions(by, path, &one)?.definitions.is_empty();

    let cap = bound(by.config.deployment().max_workers).filter(|_| path.is_root());
    let workers_max = cap.into_iter().chain(bound(account.settings.limits.max_workers)).min();
    let actions = html! {
        (account_pause_button(session, &account))
        @if can_run && session.is(Role::Submitter) {
            a.button.primary href=(links::under(path, "submit")) { "Submit a workflow" }
        }
    };
    let body = html! {
        @if !can_run && below.is_empty() { (first_steps(session, path)) }
        (tiles(&account, workers_max, by.config.ceiling(path)))
        @if account.usage.workers > 0 && !below.is_empty() { (shares(&account, &below, workers_max)) }
        (holdups::list(session, &holdups, account.usage.pending))
        @if !below.is_empty() { (busiest(path, &below)) }
    };
    Ok(Page::new(session, path, Tab::Overview, "Overview").actions(actions).live(true).show(body))
}

fn first_steps(session: &Session, path: &AccountPath) -> Markup {
    html! {
        p.callout {
            "There is nothing to run yet. "
            @if session.is(Role::Admin) {
                a href=(Tab::Definitions.link(path)) { "Define a workflow" } ", then "
                a href=(Tab::Accounts.link(path)) { "add accounts" } " and give each its limits."
            } @else { "An admin can define a workflow." }
        }
    }
}

fn tiles(account: &AccountView, workers_max: Option<u64>, ceiling: Option<u64>) -> Markup {
    let AccountView { path, settings, usage } = account;
    let tile = |label: &str, in_use, limit, note: &str| {
        html! { .tile { h2 { (label) } (gauge(in_use, limit)) p { (note) } } }
    };
    let against = |limit: Option<u64>, note| limit.map_or("No limit", |_| note);
    let concurrent = bound(settings.limits.concurrent_workflows);
    let of_workers = if path.is_root() { "In use, against the cap" } else { "In use" };
    html! {
        .tiles {
            (tile("Workers", usage.workers, workers_max, against(workers_max, of_workers)))
            (tile("Concurrent workflows", usage.concurrent_workflows, concurrent, against(concurrent, "Starting or running")))
            (tile("Backlog", usage.active, ceiling, ceiling.map_or("Not yet ended; no ceiling", |_| "Not yet ended, against the ceiling")))
            a.tile href=(links::workflows(path, &[("status", "pending")])) {
                h2 { "Waiting" } (gauge(usage.pending, None)) p { "Sub-workflows included" }
            }
            @for (name, in_use, limit) in tree::system_limits(account) {
                (tile(name.as_str(), in_use, Some(limit), "System workflow limit"))
            }
        }
    }
}

/// One bar, split among the accounts just below this one.
fn shares(account: &AccountView, below: &[AccountView], workers_max: Option<u64>) -> Markup {
    let is_child = |other: &&AccountView| other.path.depth() == account.path.depth() + 1;
    let mut users: Vec<_> = (below.iter().filter(is_child))
        .map(|child| (&child.path, child.usage.workers))
        .filter(|(_, workers)| *workers > 0)
        .collect();
    users.sort_by_key(|(_, workers)| Reverse(*workers));
    let others = if users.len() > SHARES_SHOWN { "others" } else { "its own work" };
    users.truncate(SHARES_SHOWN);
    // By name, so that colours stay put while the figures move.
    users.sort();
    let in_use = account.usage.workers;
    let whole = workers_max.unwrap_or(0).max(in_use);
    let before = |index: usize| users[..index].iter().map(|(_, workers)| workers).sum::<u64>();
    let rest = in_use.saturating_sub(before(users.len()));
    let body = html! {
        .shares {
            svg.track aria-hidden="true" {
                rect width=(percent(in_use, whole)) height="100%" {}
                @for (index, (_, workers)) in users.iter().enumerate() {
                    rect data-hue=(index) x=(percent(before(index), whole))
                        width=(percent(*workers, whole)) height="100%" {}
                }
            }
            ul {
                @for (index, (path, workers)) in users.iter().enumerate() {
                    li data-hue=(index) { a href=(links::account(path)) { (path) } b { (number(*workers)) } }
                }
                @if rest > 0 { li { (others) b { (number(rest)) } } }
                @if whole > in_use { li.free { "free" b { (number(whole - in_use)) } } }
            }
        }
    };
    card("Who has the workers", Markup::default(), body)
}

/// An account is at least as busy as any below it, so those chosen come with their ancestors.
fn busiest(path: &AccountPath, below: &[AccountView]) -> Markup {
    let mut ranked: Vec<_> = below.iter().collect();
    ranked.sort_by_key(|AccountView { usage, .. }| Reverse((usage.workers, usage.pending)));
    let chosen: BTreeSet<_> = ranked.iter().take(ACCOUNTS_SHOWN).map(|each| &each.path).collect();
    let shown: Vec<_> = below.iter().filter(|each| chosen.contains(&each.path)).collect();
    let title = if shown.len() < below.len() { "Busiest accounts" } else { "Accounts" };
    let all = html! { a href=(Tab::Accounts.link(path)) { (count(below.len(), "account")) } };
    card(title, all, tree::table(&shown))
}
