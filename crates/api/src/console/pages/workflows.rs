//! Filtering and paging workflows.

use maud::{Markup, html};
use strum::VariantArray;
use weir_core::access::Role;
use weir_core::request::WorkflowQuery;
use weir_core::view::{WorkflowPage, WorkflowView};
use weir_core::workflow::Status;
use weir_core::{Refusal, Time};

use super::definitions::is_seen_from;
use crate::console::form::{Field, Form, Kind, alert};
use crate::console::layout::{Page, Tab};
use crate::console::parts::text::{ago, length};
use crate::console::parts::widgets::status_badge;
use crate::console::session::Session;
use crate::console::{Answer, links};

const ACCOUNT: Field = Field::new("account", Kind::Text, "Account");
const DEFINITION: Field = Field::new("definition", Kind::Text, "Definition").blank("Any");
const SINCE: Field = Field::new("since", Kind::Time, "From (UTC)");
const UNTIL: Field = Field::new("until", Kind::Time, "To (UTC)");
const ID: Field = Field::new("id", Kind::Text, "Go to id");
const FIELDS: [Field; 5] = [ACCOUNT, DEFINITION, SINCE, UNTIL, ID];
const ROWS_PER_PAGE: usize = 50;

pub async fn list(session: Session) -> Answer {
    let (session, asked) = (&session, &session.query);
    if let Ok(Some(id)) = asked.optional(ID.name) {
        return Ok(links::go(&links::workflow(id)));
    }
    let account = asked.optional(ACCOUNT.name).ok().flatten().filter(|path| session.reaches(path));
    let account = account.as_ref().unwrap_or(&session.grant.account);
    let form = Form::default().with(ACCOUNT.name, account).under(asked.clone());
    let found = async { session.engine.list(&session.by, &query(session)?).await };
    let (form, page) = match found.await {
        Ok(page) => (form, Some(page)),
        Err(error) => (form.refused(error), None),
    };
    let body = html! {
        @if form.refusal().is_some_and(|refusal| !FIELDS.iter().any(|field| field.is_blamed(refusal))) {
            (alert(&form, &[]))
        }
        (filters(session, &form))
        @if let Some(page) = &page { .card { (statuses(session)) (results(session, page)) } }
    };
    let actions = html! {
        @if session.is(Role::Submitter) {
            a.button.primary href=(links::under(account, "submit")) { "Submit a workflow" }
        }
    };
    // A short page with more to come took a long search, which is not to be repeated unasked.
    let is_cheap =
        |page: WorkflowPage| page.next.is_none() || page.workflows.len() == ROWS_PER_PAGE;
    Ok((Page::new(session, account, Tab::Workflows, "Workflows"))
        .actions(actions)
        .live(page.is_some_and(is_cheap) && asked.text("cursor").is_empty())
        .answering(&form)
        .show(body))
}

fn query(session: &Session) -> Result<WorkflowQuery, Refusal> {
    let form = &session.query;
    form.optional::<weir_core::WorkflowId>(ID.name)?;
    let account = form.optional(ACCOUNT.name)?;
    let reached = account.as_ref().map_or(Ok(()), |path| session.authorize(path, Role::Viewer));
    reached.map_err(|refusal| Refusal { field: Some(ACCOUNT.name.into()), ..refusal })?;
    Ok(WorkflowQuery {
        account,
        status: form.optional("status")?,
        definition: form.optional(DEFINITION.name)?,
        parent: form.optional("parent")?,
        since: form.time(SINCE.name)?,
        until: form.time(UNTIL.name)?,
        limit: Some(ROWS_PER_PAGE),
        cursor: form.optional("cursor")?,
    })
}

fn filters(session: &Session, form: &Form) -> Markup {
    html! {
        form.card.inline action="/workflows" role="search" {
            @for name in ["status", "parent"] { input type="hidden" name=(name) value=(form.text(name)); }
            @for field in FIELDS { (field.show(form)) }
            button { "Filter" }
        }
        @if let Ok(Some(parent)) = form.optional("parent") {
            p.intro {
                "Sub-workflows of " a href=(links::workflow(parent)) { code { (parent) } } " · "
                a href=(session.here(&[("parent", ""), ("cursor", "")])) { "Show all" }
            }
        }
    }
}

fn statuses(session: &Session) -> Markup {
    let names = Status::VARIANTS.iter().map(<&str>::from);
    html! {
        nav.choices aria-label="Status" {
            @for name in [""].into_iter().chain(names) {
                a href=(session.here(&[("status", name), ("cursor", "")]))
                    aria-current=[(name == session.query.text("status")).then_some("true")] {
                    (if name.is_empty() { "all" } else { name })
                }
            }
        }
    }
}

fn results(session: &Session, page: &WorkflowPage) -> Markup {
    let is_first = session.query.text("cursor").is_empty();
    let older = page.next.as_ref().map(|next| session.here(&[("cursor", next)]));
    html! {
        @match (page.workflows.is_empty(), &older) {
            (false, _) => (table(&page.workflows, session.engine.now())),
            (true, Some(older)) if names_no_definition(session) => p.empty {
                "No definition has this name now. " a href=(older) { "Look further back" }
            },
            (true, Some(older)) => p.empty { "None so far. " a href=(older) data-follow { "Looking further back…" } },
            (true, None) => p.empty { (if is_first { "No workflows match." } else { "No older workflows match." }) },
        }
        @if !is_first || older.is_some() {
            footer {
                @if !is_first { a.button.small href=(session.here(&[("cursor", "")])) { "Newest" } }
                @if let Some(older) = older { a.button.small href=(older) rel="next" { "Older" } }
            }
        }
    }
}

/// A mistyped name must not set off a search of the whole history.
fn names_no_definition(session: &Session) -> bool {
    let (name, own) = (session.query.text(DEFINITION.name), &session.grant.account);
    let mut seen = session.by.config.definitions().filter(|record| is_seen_from(own, record));
    !name.is_empty() && !seen.any(|record| record.name.as_str().eq_ignore_ascii_case(name))
}

pub fn table(workflows: &[WorkflowView], now: Time) -> Markup {
    html! {
        table.workflows {
            thead { tr {
                th { "Workflow" } th { "Status" } th { "Account" } th { "Parameters" }
                th.number { "Submitted" } th.number { "Ran for" }
            } }
            tbody { @for workflow in workflows { (row(workflow, now)) } }
        }
    }
}

fn row(workflow: &WorkflowView, now: Time) -> Markup {
    let id = workflow.id.to_string();
    let parameters = workflow.parameters.texts().map(|(name, value)| format!("{name}={value}"));
    let parameters: String = parameters.collect::<Vec<_>>().join(" ").chars().take(120).collect();
    html! {
        tr {
            th.lead scope="row" {
                a href=(links::workflow(workflow.id)) title=(id) {
                    (workflow.definition) code.note { (id[id.len() - 6..]) }
                }
            }
            td { (status_badge(workflow.status)) }
            td { (workflow.account) }
            td.clipped { @if !parameters.is_empty() { code { (parameters) } } }
            td.number.minor { (ago(workflow.submitted_at, now)) }
            td.number.minor.spare {
                @if let Some(start) = workflow.started_at { (length(workflow.ended_at.unwrap_or(now).since(start))) }
            }
        }
    }
}
