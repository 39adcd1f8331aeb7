//! `POST /local/events`: the bus's rules, and the queue in which a `Workflow Requested` waits.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::http::StatusCode;
use axum::routing::{MethodRouter, post};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::Notify;
use tokio::time::sleep;
use weir_api::{Bearer, Body, Problem};
use weir_core::access::Grant;
use weir_core::json::Json;
use weir_core::{Code, Refusal};
use weir_engine::Engine;

use super::triggers::Triggers;
use crate::journal::Journal;

const ROUND_PAUSE: Duration = Duration::from_millis(500);
/// Keeps a long queue behind a full ceiling from using up the server.
const REFUSAL_PAUSE: Duration = Duration::from_millis(5);

pub struct Inbox {
    triggers: Triggers,
    queue: Mutex<Queue>,
    queued: Notify,
}

/// The envelopes of requests that could not be admitted yet, oldest first.
struct Queue {
    journal: Journal<String>,
    waiting: BTreeMap<u128, String>,
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "detail-type")]
    detail_type: String,
    #[serde(default)]
    source: String,
    #[serde(rename = "detail")]
    _detail: IgnoredAny,
}

impl Inbox {
    pub fn open(path: &Path, triggers: Triggers) -> io::Result<Arc<Self>> {
        let (journal, waiting) = Journal::open(path)?;
        let queue = Mutex::new(Queue { journal, waiting });
        Ok(Arc::new(Self { triggers, queue, queued: Notify::new() }))
    }

    pub fn route(self: Arc<Self>) -> MethodRouter<Engine> {
        post(async move |Bearer(by): Bearer, Body(envelope): Body| -> Result<_, Problem> {
            if *by.caller.grant()? != Grant::root() {
                return Err(Refusal::forbidden("only root's admins may deliver events").into());
            }
            self.deliver(&envelope).await?;
            Ok(StatusCode::ACCEPTED)
        })
        .fallback(weir_api::wrong_method)
    }

    /// Offers the waiting requests again and again, in their order.
    pub async fn retry(self: Arc<Self>) {
        loop {
            let keys: Vec<_> = self.queue().waiting.keys().copied().collect();
            if keys.is_empty() {
                self.queued.notified().await;
            }
            for key in keys {
                let envelope = self.queue().waiting[&key].clone();
                if self.triggers.engine.on_workflow_requested(&envelope).await.is_ok() {
                    self.queue().remove(key);
                } else {
                    sleep(REFUSAL_PAUSE).await;
                }
            }
            sleep(ROUND_PAUSE).await;
        }
    }

    async fn deliver(&self, envelope: &Json) -> weir_engine::Result<()> {
        let Triggers { engine, services } = &self.triggers;
        let Envelope { source, detail_type, .. } = envelope.parse()?;
        match (source.as_str(), detail_type.as_str()) {
            (_, "Workflow Requested") => self.request(envelope.text()).await?,
            ("aws.ecs", "ECS Task State Change") => engine.on_task_event(envelope.text()).await?,
            ("weir", "Dispatch Requested") => services.wake_up.notify_one(),
            _ => {}
        }
        Ok(())
    }

    async fn request(&self, envelope: &str) -> Result<(), Refusal> {
        let submitted = self.triggers.engine.on_workflow_requested(envelope).await;
        match submitted.map_err(weir_engine::Error::into_refusal) {
            Err(refusal) if refusal.is_transient() => {
                self.queue().push(envelope.to_owned()).map_err(|error| {
                    Refusal::new(Code::Unavailable, format!("cannot keep the request: {error}"))
                })?;
                self.queued.notify_one();
                Ok(())
            }
            settled => settled,
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("nothing panics while it holds the queue")
    }
}

impl Queue {
    fn push(&mut self, envelope: String) -> io::Result<()> {
        let key = self.waiting.last_key_value().map_or(0, |(last, _)| last + 1);
        self.journal.put(key, &envelope)?;
        self.waiting.insert(key, envelope);
        Ok(())
    }

    fn remove(&mut self, key: u128) {
        self.waiting.remove(&key);
        // At worst it is offered again after a restart, and its idempotency key matches.
        self.journal.remove(key).ok();
    }
}
