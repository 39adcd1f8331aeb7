//! Answers each of the engine's AWS calls with the stand-in for its service.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use aws_types::SdkConfig;
use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::{Notify, mpsc, watch};
use uuid::Uuid;

use crate::bus::{self, Event, Message};
use crate::runner::Runner;
use crate::table::Table;
use crate::wire::{self, Call, Reply, Service};

pub struct Services {
    table: Mutex<Table>,
    pub runner: Arc<Runner>,
    root_key: String,
    /// Where outgoing events go. The table's stream is on only if there is such a file.
    events: Option<Mutex<File>>,
    timers: mpsc::UnboundedSender<Message>,
    /// Any number of wake-ups sent before the dispatcher takes one count as one.
    pub wake_up: Notify,
    /// Likewise for writes, to whoever reads the stream or syncs the log.
    pub table_written: watch::Sender<()>,
}

impl Services {
    /// Also returns the messages that are sent to the timer queue.
    pub fn new(
        table: Table,
        runner: Arc<Runner>,
        root_key: String,
        events: Option<File>,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Message>) {
        let (timers, messages) = mpsc::unbounded_channel();
        let services = Self {
            table: Mutex::new(table),
            runner,
            root_key,
            events: events.map(Mutex::new),
            timers,
            wake_up: Notify::new(),
            table_written: watch::Sender::new(()),
        };
        (Arc::new(services), messages)
    }

    pub fn sdk_config(self: &Arc<Self>) -> SdkConfig {
        let services = Arc::clone(self);
        let answer = move |call| {
            let reply = services.answer(call);
            // No call waits for anything, so a long handler would otherwise never give way.
            tokio::task::consume_budget().map(|()| Ok(reply))
        };
        wire::sdk_config(answer, None)
    }

    /// Whether outgoing events go anywhere.
    pub fn has_listener(&self) -> bool {
        self.events.is_some()
    }

    /// Works on the caller's thread: a call takes less time than handing it to another would.
    fn answer(&self, Call { service, operation, body }: Call) -> Reply {
        let began = Instant::now();
        let reply = match (service, operation.as_str()) {
            (Service::DynamoDb, operation) => Ok(self.call_table(operation, &body)),
            (Service::Ecs, operation) => Ok(self.runner.call(operation, &body)),
            (Service::EventBridge, "PutEvents") => self.put_events(&body),
            (Service::Logs, "GetLogEvents") => self.runner.logs().get_log_events(&body),
            (Service::SecretsManager, "GetSecretValue") => {
                bus::get_secret_value(&body, &self.root_key)
            }
            (Service::Sqs, "SendMessage") => bus::send_message(&body).map(|(message, reply)| {
                // A timer that outlives the server is set again by the next start's sweep.
                self.timers.send(message).ok();
                reply
            }),
            (_, operation) => Err(Reply::unknown_operation(operation)),
        };
        tracing::debug!(?service, operation, micros = began.elapsed().as_micros(), "answered");
        reply.unwrap_or_else(|refusal| refusal)
    }

    pub fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().expect("nothing panics while it holds the table")
    }

    fn call_table(&self, operation: &str, body: &[u8]) -> Reply {
        let reply = self.table().call(operation, body);
        if reply.status == 500 {
            let cause = String::from_utf8_lossy(&reply.body);
            tracing::error!(
                "the table failed; is the disk full, or the data folder damaged? {cause}"
            );
        }
        if !matches!(operation, "GetItem" | "BatchGetItem" | "Query") {
            self.table_written.send_replace(());
        }
        reply
    }

    fn put_events(&self, body: &[u8]) -> Result<Reply, Reply> {
        let (events, reply) = bus::put_events(body)?;
        let (wake_ups, outgoing): (Vec<_>, Vec<_>) =
            events.into_iter().partition(Event::is_wake_up);
        if !wake_ups.is_empty() {
            self.wake_up.notify_one();
        }
        if let Some(file) = self.events.as_ref().filter(|_| !outgoing.is_empty()) {
            let mut file = file.lock().expect("nothing panics while it holds the events file");
            append(&mut file, &outgoing).map_err(|error| {
                Reply::error(500, "InternalException", format!("cannot write --events: {error}"))
            })?;
        }
        Ok(reply)
    }
}

fn append(file: &mut File, events: &[Event]) -> io::Result<()> {
    let mut lines = String::new();
    for event in events {
        lines += &event.envelope(Uuid::new_v4().as_u128(), Timestamp::now())?;
        lines.push('\n');
    }
    let length = file.metadata()?.len();
    file.write_all(lines.as_bytes()).inspect_err(|_| {
        // A full disk must not leave half a line.
        file.set_len(length).ok();
    })
}
