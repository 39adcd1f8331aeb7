//! Messages out: events on the stack's bus, and delayed wake-ups through a queue.

use std::sync::Mutex;
use std::time::Duration;

use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use aws_types::SdkConfig;
use weir_core::Time;
use weir_store::Retries;

use crate::shared::SharedCall;
use crate::{Engine, Error, Result, Settings, or_log};

const ENTRIES_MAX: usize = 10;
/// With one more entry of the largest size, a request stays under EventBridge's 1 MB.
const BYTES_ENOUGH: usize = 500_000;
/// A later timer is left to the dispatch pass that ends each minute's sweep.
const TIMER_HORIZON: Duration = Duration::from_secs(150);
/// Allows for clocks that differ a little between functions.
pub(crate) const TIMER_SLACK: Duration = Duration::from_millis(10);

pub(crate) struct Bus {
    events: aws_sdk_eventbridge::Client,
    queues: aws_sdk_sqs::Client,
    name: String,
    timer_queue_url: String,
    wakeup: SharedCall<()>,
    /// The earliest wake-up that this process has put on the timer queue.
    next_timer: Mutex<Time>,
}

impl Bus {
    pub fn new(aws: &SdkConfig, settings: &Settings) -> Self {
        Self {
            events: aws_sdk_eventbridge::Client::from_conf(
                aws_sdk_eventbridge::config::Builder::from(aws).allow_no_auth().build(),
            ),
            queues: aws_sdk_sqs::Client::from_conf(
                aws_sdk_sqs::config::Builder::from(aws).allow_no_auth().build(),
            ),
            name: settings.bus.clone(),
            timer_queue_url: settings.timer_queue_url.clone(),
            wakeup: SharedCall::default(),
            next_timer: Mutex::default(),
        }
    }

    /// Puts one event for each of `details`, at least once.
    pub async fn put(
        &self,
        detail_type: &str,
        details: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for detail in details {
            bytes += detail.len();
            let entry = PutEventsRequestEntry::builder().event_bus_name(&self.name).source("weir");
            entries.push(entry.detail_type(detail_type).detail(detail).build());
            if entries.len() == ENTRIES_MAX || bytes > BYTES_ENOUGH {
                self.put_entries(std::mem::take(&mut entries)).await?;
                bytes = 0;
            }
        }
        self.put_entries(entries).await
    }

    /// A call that succeeds may still have failed for some entries.
    async fn put_entries(&self, mut entries: Vec<PutEventsRequestEntry>) -> Result<()> {
        let mut retries = Retries::default();
        while !entries.is_empty() {
            let request = self.events.put_events().set_entries(Some(entries.clone()));
            let reply = request.send().await.map_err(|error| Error::call("EventBridge", error))?;
            let mut codes = reply.entries().iter().map(|result| result.error_code());
            let Some(cause) = codes.clone().flatten().next() else { break };
            entries.retain(|_| codes.next().flatten().is_some());
            if !matches!(cause, "InternalFailure" | "InternalException" | "ThrottlingException")
                || retries.pause().await.is_err()
            {
                return Err(Error::Call { service: "EventBridge", cause: cause.to_owned() });
            }
        }
        Ok(())
    }
}

impl Engine {
    /// Asks for a dispatch pass. If this is lost, the sweep makes one.
    pub(crate) async fn wake(&self) {
        let mut turn = self.bus.wakeup.turn().await;
        if turn.must_call() {
            let sent = self.bus.put("Dispatch Requested", ["{}".to_owned()]).await;
            or_log("wake the dispatcher", sent).inspect(|()| turn.succeeded());
        }
    }

    /// Asks for a dispatch pass at `due`, unless one is already to come before then.
    pub(crate) async fn wake_at(&self, due: Time) -> Result<()> {
        let (bus, now) = (&self.bus, self.now());
        let next_timer = || bus.next_timer.lock().expect("no holder panics");
        let is_covered = (now + TIMER_SLACK..=due).contains(&next_timer());
        if is_covered || due.since(now) > TIMER_HORIZON {
            return Ok(());
        }
        // SQS delays by whole seconds; the receiver waits out the rest.
        let message =
            bus.queues.send_message().queue_url(&bus.timer_queue_url).message_body(due.to_string());
        message
            .delay_seconds(due.since(now).as_secs() as i32)
            .send()
            .await
            .map_err(|error| Error::call("SQS", error))?;
        *next_timer() = due;
        Ok(())
    }
}
