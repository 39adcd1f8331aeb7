//! One workflow: why it waits, what it has done, and cancelling or retrying it.

use maud::{Markup, html};
use weir_core::Time;
use weir_core::access::Role;
use weir_core::json::Json;
use weir_core::request::WorkflowQuery;
use weir_core::view::{Children, WorkflowView};
use weir_core::workflow::{Attempt, Failure, Status};

use super::{log, workflows};
use crate::console::layout::{Page, Tab};
use crate::console::parts::holdups;
use crate::console::parts::text::{length, moment, number, sentence};
use crate::console::parts::widgets::{action, card, status_badge};
use crate::console::session::{Posted, Session};
use crate::console::{Answer, links};
use crate::extract::Segments;

const CHILDREN_SHOWN: usize = 10;
/// Indenting can make deep JSON sixty times as long.
const INDENTED_BYTES_MAX: usize = 16 * 1024;

pub async fn cancel(path: Segments, Posted(session, _): Posted) -> Answer {
    let workflow = session.engine.cancel(&session.by, path.workflow()?).await?;
    Ok(links::go(&links::workflow(workflow.id)))
}

pub async fn retry(path: Segments, Posted(session, _): Posted) -> Answer {
    let retry = session.engine.retry(&session.by, path.workflow()?).await?;
    Ok(links::go(&links::workflow(retry.value.id)))
}

pub async fn show(session: Session, path: Segments) -> Answer {
    let session = &session;
    let workflow = &session.engine.get(&session.by, path.workflow()?, 0.0).await?;
    let children = match &workflow.children {
        Some(counts) => children(session, workflow, counts).await?,
        None => Markup::default(),
    };
    let timeline = timeline(session, workflow);
    let body = html! {
        (state(session, workflow))
        .columns {
            (card("Details", Markup::default(), details(session, workflow)))
            (card("Timeline", Markup::default(), timeline))
        }
        (children)
        (log::live(session, workflow))
        (payload("Input", &workflow.input))
        (payload("Output", &workflow.output))
    };
    Ok((Page::new(session, &workflow.account, Tab::Workflows, workflow.definition.as_str()))
        .beside_title(status_badge(workflow.status))
        .actions(actions(session, workflow))
        .live(!workflow.status.has_ended())
        .show(body))
}

fn actions(session: &Session, workflow: &WorkflowView) -> Markup {
    let address = |act| format!("{}/{act}", links::workflow(workflow.id));
    let question = "Cancel this workflow, and any sub-workflows that have not ended?";
    html! {
        @if session.is(Role::Submitter) {
            @if workflow.status.is_wanted() {
                (action(session, &address("cancel"), "Cancel workflow").class("danger").confirm(question.into()))
            } @else if workflow.check_retryable().is_ok() {
                (action(session, &address("retry"), "Retry").class("primary"))
            }
        }
    }
}

fn state(session: &Session, workflow: &WorkflowView) -> Markup {
    let worker_has_ended = workflow.attempts.last().is_some_and(|last| last.ended_at.is_some());
    html! {
        @if workflow.status == Status::Running && worker_has_ended {
            p.callout { "Its own worker has finished. It ends when its sub-workflows have." }
        }
        @if let Some(waiting) = &workflow.waiting {
            .callout.held #waiting {
                div {
                    b { (holdups::title(waiting.reason)) }
                    p {
                        (waiting.message)
                        @if let Some(position) = waiting.position { " · number " (position) " in line" }
                    }
                }
                (holdups::remedy(session, &workflow.account, &workflow.definition, waiting))
            }
        }
        @if let Some(failure) = &workflow.failure {
            .callout.bad { div { b { (failure_title(failure)) } p { (sentence(&failure.message)) } } }
        }
    }
}

fn failure_title(failure: &Failure) -> String {
    let reason = failure.reason.to_string().replace('_', " ");
    format!("Failed: {reason}")
}

fn details(session: &Session, workflow: &WorkflowView) -> Markup {
    let WorkflowView { id, account, definition, .. } = workflow;
    let is_defined = session.engine.definition(&session.by, account, definition).is_ok();
    html! {
        dl {
            dt { "Id" } dd { code { (id) } }
            dt { "Account" }
            dd { @if session.reaches(account) { a href=(links::account(account)) { (account) } } @else { (account) } }
            dt { "Definition" }
            dd { @if is_defined { a href=(links::definition(account, definition)) { (definition) } } @else { (definition) } }
            @for (label, other) in [("Parent", workflow.parent), ("Retry of", workflow.retry_of)] {
                @if let Some(other) = other { dt { (label) } dd { a href=(links::workflow(other)) { code { (other) } } } }
            }
            dt { "Priority" } dd { (workflow.priority) }
            @if let Some(time) = workflow.not_before { dt { "Not before" } dd { (moment(time)) } }
            @if workflow.allow_failure { dt { "May fail" } dd { "Without failing its parent" } }
            @for (label, key) in [("Dedupe key", &workflow.dedupe_key), ("Idempotency key", &workflow.idempotency_key)] {
                @if let Some(key) = key { dt { (label) } dd { code { (key) } } }
            }
        }
        @if !workflow.parameters.0.is_empty() {
            h3 { "Parameters" }
            dl {
                @for (name, value) in workflow.parameters.texts() { dt { code { (name) } } dd { code { (value) } } }
            }
        }
    }
}

fn timeline(session: &Session, workflow: &WorkflowView) -> Markup {
    html! {
        ol.timeline {
            li { b { "Submitted" } (moment(workflow.submitted_at)) }
            @for (index, each) in workflow.attempts.iter().enumerate() {
                (attempt(index + 1, each, session.engine.now()))
            }
            @if let Some(end) = workflow.ended_at {
                li.(workflow.status) {
                    b.capital { (workflow.status) } (moment(end))
                    p { (length(end.since(workflow.submitted_at))) " after it was submitted" }
                }
            }
        }
    }
}

fn attempt(number: usize, attempt: &Attempt, now: Time) -> Markup {
    let end = attempt.ended_at.unwrap_or(now);
    let is_open = attempt.ended_at.is_none();
    html! {
        li.running[is_open].failed[attempt.failure.is_some()] {
            b { "Attempt " (number) } (moment(attempt.launched_at))
            p {
                @match attempt.started_at {
                    Some(start) => {
                        "Started in " (length(start.since(attempt.launched_at)))
                        (if is_open { ", running for " } else { ", ran for " }) (length(end.since(start)))
                    }
                    None => (if is_open { "Starting" } else { "Never started" }),
                }
            }
            @if let Some(failure) = &attempt.failure { p.fault { (sentence(&failure.message)) } }
            @if let Some(task) = &attempt.task {
                p { "Task " code title=(task) { (task.rsplit('/').next().unwrap_or(task)) } }
            }
        }
    }
}

async fn children(
    session: &Session,
    parent: &WorkflowView,
    counts: &Children,
) -> weir_engine::Result<Markup> {
    let query = WorkflowQuery {
        parent: Some(parent.id),
        limit: Some(CHILDREN_SHOWN),
        ..Default::default()
    };
    let newest = session.engine.list(&session.by, &query).await?;
    let id = parent.id.to_string();
    let link = |status| links::with("/workflows", [("parent", id.as_str()), ("status", status)]);
    let tally = html! {
        @for (status, count) in counts.by_status() {
            a.badge.(status) href=(link(status.into())) { (number(count.unsigned_abs())) " " (status) }
        }
    };
    let body = html! {
        @if newest.workflows.is_empty() { p.empty { "It has submitted none." } }
        @else { (workflows::table(&newest.workflows, session.engine.now())) }
        @if newest.next.is_some() { footer { a href=(link("")) { "All sub-workflows" } } }
    };
    Ok(card("Sub-workflows", tally, body))
}

/// Indented as text, since parsing it would round big numbers.
fn payload(title: &str, value: &Option<Json>) -> Markup {
    let text = match value.as_ref().map_or("null", Json::text) {
        "null" => return Markup::default(),
        text if text.len() > INDENTED_BYTES_MAX => text.to_owned(),
        text => jsonformat::format(text, jsonformat::Indentation::TwoSpace),
    };
    card(title, Markup::default(), html! { pre tabindex="0" { (text.trim_end()) } })
}
