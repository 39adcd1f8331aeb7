//! Admitting workflows. A single submit is a batch of one.
//!
//! Requests go in rounds of one transaction each. A round reads the [`keys`] and the [`room`] that
//! it needs, decides each request in order, and commits on the condition that those still hold.

mod keys;
mod room;

use std::collections::VecDeque;

use weir_core::access::Caller;
use weir_core::json::Json;
use weir_core::request::Submission;
use weir_core::view::WorkflowView;
use weir_core::workflow::Workflow;
use weir_core::{Refusal, WorkflowId};
use weir_store::{Batch, Guard, Outcome, Payload, Retries};

use crate::authenticate::unauthorized;
use crate::{Engine, Principal, Result, Saved};
use keys::{KeyBook, Keys};
use room::{Room, Scarce};

/// No transaction holds more.
const ROUND_MAX: usize = 42;

/// A new workflow, the one that a key matched, or why there is neither.
pub type Submitted = std::result::Result<Saved<Workflow>, Refusal>;

struct Request {
    workflow: Workflow,
    input: Option<Json>,
    keys: Keys,
}

impl Engine {
    pub async fn submit(&self, by: &Principal, body: Submission) -> Result<Saved<WorkflowView>> {
        self.submit_one(by, body, None).await
    }

    /// Gives each of `bodies` its own answer, in order.
    pub async fn submit_batch(
        &self,
        by: &Principal,
        bodies: Vec<std::result::Result<Submission, Refusal>>,
    ) -> Vec<Submitted> {
        self.admit_all(by, bodies.into_iter().map(|body| self.request(by, body?, None)).collect())
            .await
    }

    pub(crate) async fn submit_one(
        &self,
        by: &Principal,
        body: Submission,
        retry_of: Option<WorkflowId>,
    ) -> Result<Saved<WorkflowView>> {
        let input = body.input.clone();
        let Saved { value: workflow, created } =
            self.admit_all(by, vec![self.request(by, body, retry_of)]).await.remove(0)?;
        let value = match created {
            true => WorkflowView::from(workflow).with_payloads(input, None),
            false => self.view_with_payloads(workflow).await?,
        };
        Ok(Saved { value, created })
    }

    fn request(
        &self,
        by: &Principal,
        body: Submission,
        retry_of: Option<WorkflowId>,
    ) -> std::result::Result<Request, Refusal> {
        let workflow = Workflow {
            retry_of,
            ..Workflow::requested(&by.config, &by.caller, &body, self.new_id())?
        };
        Ok(Request { keys: Keys::of(&by.config, &workflow, &body), workflow, input: body.input })
    }

    async fn admit_all(
        &self,
        by: &Principal,
        requests: Vec<std::result::Result<Request, Refusal>>,
    ) -> Vec<Submitted> {
        let valid: Vec<_> = requests.iter().flatten().collect();
        let mut admission = Admission { engine: self, by: by.clone(), scarce: Scarce::default() };
        let mut answers = VecDeque::new();
        while answers.len() < valid.len() {
            let left = &valid[answers.len()..];
            match admission.commit_round(&left[..left.len().min(ROUND_MAX)]).await {
                Ok(round) => answers.extend(round),
                Err(error) => {
                    answers.extend(std::iter::repeat_n(error.into_refusal(), left.len()).map(Err))
                }
            }
        }
        if answers.iter().flatten().any(|answer| answer.created) {
            self.wake().await;
        }
        let answer = |request: std::result::Result<_, _>| {
            request.and_then(|_| answers.pop_front().expect("one each"))
        };
        requests.into_iter().map(answer).collect()
    }
}

/// What one call has learnt from its rounds so far.
struct Admission<'a> {
    engine: &'a Engine,
    by: Principal,
    scarce: Scarce,
}

impl Admission<'_> {
    /// Answers as many of `requests` as one transaction holds.
    async fn commit_round(&mut self, requests: &[&Request]) -> Result<Vec<Submitted>> {
        let (engine, mut retries) = (self.engine, Retries::default());
        loop {
            // Room before keys: a twin that took the last of the room is then seen by its key.
            let room = Room::read(engine, &mut self.by.config, &self.scarce, requests).await?;
            let keys = KeyBook::read(engine, requests).await?;
            let (batch, answers) = self.decide(requests, room, keys);
            let created = || {
                answers.iter().flatten().filter(|answer| answer.created).map(|answer| &answer.value)
            };
            let is_own =
                |guard: &Guard| created().any(|workflow| *guard == Guard::Workflow(workflow.id));
            let guards = match engine.store.commit(&batch).await? {
                // A new workflow that is already there was put by a slow, earlier send of this batch.
                Outcome::Rejected(guards) if !guards.iter().any(is_own) => guards,
                _ => {
                    created().for_each(|workflow| tracing::info!(workflow = %workflow.id, account = %workflow.account, "submitted"));
                    return Ok(answers);
                }
            };
            retries.pause().await?;
            for guard in guards {
                self.learn(guard).await?;
            }
        }
    }

    fn decide(
        &self,
        requests: &[&Request],
        mut room: Room,
        mut keys: KeyBook,
    ) -> (Batch, Vec<Submitted>) {
        let (mut batch, mut answers) = (Batch::default(), Vec::new());
        for request in requests {
            answers.push(self.admit(request, &mut batch, &mut room, &mut keys));
            if batch.is_full() {
                break;
            }
        }
        (batch, answers)
    }

    fn admit(
        &self,
        request: &Request,
        batch: &mut Batch,
        room: &mut Room,
        keys: &mut KeyBook,
    ) -> Submitted {
        let Request { workflow, input, .. } = request;
        if let Some(earlier) = keys.find(&self.by.config, request, batch)? {
            return Ok(Saved { value: earlier, created: false });
        }
        workflow.check_launchable(&self.by.config, &self.engine.settings.url)?;
        room.take(&self.by.config, workflow, batch)?;
        if let Caller::Worker(parent) = &self.by.caller {
            // So that no child slips in after its parent has begun to end.
            batch.require_unchanged(parent);
        }
        batch.create(workflow);
        input.iter().for_each(|input| batch.attach(workflow.id, Payload::Input, input));
        keys.claim(&request.keys, workflow, batch);
        Ok(Saved { value: workflow.clone(), created: true })
    }

    /// Prepares the next try, after `guard` failed.
    async fn learn(&mut self, guard: Guard) -> Result<()> {
        match (guard, &mut self.by.caller) {
            (Guard::Ceiling(account), _) => drop(self.scarce.ceilings.insert(account)),
            (Guard::Descendants, _) => self.scarce.descendants = true,
            (Guard::Workflow(id), Caller::Worker(parent)) if id == parent.id => {
                let current = self
                    .engine
                    .store
                    .workflow(id)
                    .await?
                    .filter(|current| current.launch() == parent.launch());
                **parent = current.ok_or_else(unauthorized)?;
                parent.check_may_start_children()?;
            }
            _ => {}
        }
        Ok(())
    }
}
