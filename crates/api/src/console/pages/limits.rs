//! An account's limits and other settings.

use maud::html;
use weir_core::AccountPath;
use weir_core::json::Json;
use weir_engine::Edit;

use crate::console::form::{Field, Form, Kind, alert, settings};
use crate::console::layout::{Done, Page, Tab};
use crate::console::parts::text::number;
use crate::console::parts::widgets::{account_pause_button, action, group, options};
use crate::console::session::{Posted, Session};
use crate::console::{Answer, links};
use crate::extract::Segments;

const CONCURRENT: Field =
    Field::new("limits.concurrent_workflows", Kind::Limit, "Concurrent Workflows")
        .hint("Top-level workflows that are starting or running. More wait.");
const WORKERS: Field = Field::new("limits.max_workers", Kind::Limit, "Max Workers")
    .hint("Every worker, those of sub-workflows too. More wait.");
const ACTIVE: Field = Field::new("limits.max_active", Kind::Limit, "Backlog Ceiling")
    .hint("Top-level workflows that have not ended. More are refused.");
const SYSTEM: Field = Field::new("limits.system_workflows", Kind::Limits, "System Workflow Limits")
    .hint("How many of each of root’s definitions may run at once.");
const WEIGHT: Field = Field::new("weight", Kind::Number, "Weight")
    .hint("1 to 1,000. When workers are short, siblings share them by weight.")
    .blank("1");
const ALLOWED: Field = Field::new("allowed_task_definitions", Kind::Words, "Allowed Task Definitions")
    .hint("What this account’s own admins may run: ECS families or ARNs, or “default”, one a line. Only root’s admins set this.")
    .blank("None");
const FIELDS: [Field; 6] = [CONCURRENT, WORKERS, ACTIVE, SYSTEM, WEIGHT, ALLOWED];

pub async fn show(session: Session, path: Segments) -> Answer {
    page(&session, &path.account()?, Form::default()).await
}

pub async fn save(path: Segments, Posted(session, form): Posted) -> Answer {
    let path = path.account()?;
    let saved = async {
        let edit = Edit::Patch(Json::of(&settings::patch(&FIELDS, &form)?));
        session.engine.save_account(&session.by, &path, &edit).await
    };
    match saved.await {
        Ok(_) => Ok(Done::Saved.then(&Tab::Limits.link(&path))),
        Err(error) => page(&session, &path, form.refused(error)).await,
    }
}

async fn page(session: &Session, path: &AccountPath, typed: Form) -> Answer {
    let account = session.engine.account(&session.by, path).await?;
    let form = &settings::form(&FIELDS, &account.settings).under(typed);
    let may_edit = session.grant.may_edit_account(path);
    let system = session.by.config.definitions().filter(|record| record.owner.is_root());
    let system = html! {
        option value="" { "Pick a system workflow…" }
        (options(system.map(|record| record.name.as_str()), ""))
    };
    let usage = &account.usage;
    let body = html! {
        p.intro {
            "These cover " (path) " and every account below it. Now: "
            (number(usage.concurrent_workflows)) " running, " (number(usage.pending)) " waiting."
        }
        @if !may_edit {
            p.callout {
                "Only an admin " (if path.is_root() { "of" } else { "above" }) " " (path) " can change these."
                @if session.administers(path) {
                    " You set the limits of its " a href=(Tab::Accounts.link(path)) { "sub-accounts" }
                    " and " a href=(Tab::Definitions.link(path)) { "definitions" } "."
                }
            }
        }
        form.settings method="post" action=(Tab::Limits.link(path)) autocomplete="off" {
            (alert(form, &FIELDS)) (session.token()) (settings::shown(form))
            (group("Quotas", may_edit, html! {
                (CONCURRENT.show(form)) (WORKERS.show(form)) (ACTIVE.show(form))
                (SYSTEM.offering(form, &system))
            }))
            @if !path.is_root() {
                (group("Fair share", may_edit, WEIGHT.show(form)))
                (group("Own definitions", may_edit && session.grant.account.is_root(), ALLOWED.show(form)))
            }
            @if may_edit { .save { button.primary { "Save limits" } } }
        }
    };
    let delete = links::under(path, "delete");
    let question = format!("Delete {path}, with its keys and definitions?");
    let actions = html! {
        (account_pause_button(session, &account))
        @if may_edit && !path.is_root() {
            (action(session, &delete, "Delete account").class("danger").confirm(question))
        }
    };
    Ok(Page::new(session, path, Tab::Limits, "Limits").actions(actions).answering(form).show(body))
}
