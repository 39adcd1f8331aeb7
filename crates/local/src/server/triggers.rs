//! What invokes the engine's handlers here, as rules, queues and the stream do on AWS.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::TryFutureExt;
use jiff::Timestamp;
use tokio::fs::File;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;
use weir_engine::{Engine, LAUNCH_GRACE, StoredChange};

use super::services::Services;
use super::{RETENTION_DAYS, TABLE};
use crate::bus::Message;
use crate::runner::Stopped;
use crate::table::SweepCursor;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const RECONCILE_INTERVAL: Duration = Duration::from_secs(60);
const EXPIRY_INTERVAL: Duration = Duration::from_hours(1);
const EXPIRY_PAGE_PAUSE: Duration = Duration::from_millis(5);
const SYNC_PAUSE: Duration = Duration::from_millis(100);
const STREAM_PAGE_RECORDS: u32 = 200;

#[derive(Clone)]
pub struct Triggers {
    pub engine: Engine,
    pub services: Arc<Services>,
}

impl Triggers {
    /// Makes the table ready, and records how the last server's workers ended.
    pub async fn resume(&self, stopped: &mut UnboundedReceiver<Stopped>) -> Result<()> {
        weir_store::create_table(&self.services.sdk_config(), TABLE).await?;
        self.services.table().set_stream(TABLE, self.services.has_listener())?;
        // Reading the configuration refuses data in a newer format.
        self.engine.platform().await?;
        self.engine.clear_lease().await?;
        while let Ok(stopped) = stopped.try_recv() {
            self.deliver(&stopped).await?;
        }
        Ok(())
    }

    /// Starts every trigger but that of task events.
    pub fn spawn(&self, timers: UnboundedReceiver<Message>) -> JoinSet<()> {
        let mut triggers = JoinSet::new();
        triggers.spawn(self.clone().dispatch());
        triggers.spawn(self.clone().fire_timers(timers));
        triggers.spawn(self.clone().reconcile());
        triggers.spawn(self.clone().expire());
        if self.services.has_listener() {
            triggers.spawn(self.clone().publish());
        }
        triggers
    }

    async fn dispatch(self) {
        // No dispatcher has run yet, so every unresolved launch is an abandoned one.
        persist("reconcile", || self.engine.reconcile(Duration::ZERO)).await;
        loop {
            self.services.wake_up.notified().await;
            persist("dispatch", || self.engine.dispatch()).await;
        }
    }

    async fn fire_timers(self, mut timers: UnboundedReceiver<Message>) {
        let mut pending = JoinSet::new();
        while let Some(Message { body, delay }) = timers.recv().await {
            let engine = self.engine.clone();
            pending.spawn(async move {
                sleep(delay).await;
                persist("fire a timer", || engine.on_timer(&body)).await;
            });
            while pending.try_join_next().is_some() {}
        }
    }

    /// Returns when the runner has stopped and each of its events has been handled.
    pub async fn deliver_task_events(self, mut events: UnboundedReceiver<Stopped>) {
        let mut deliveries = JoinSet::new();
        while let Some(stopped) = events.recv().await {
            let this = self.clone();
            deliveries.spawn(async move {
                persist("record a worker's end", || this.deliver(&stopped)).await;
            });
            while deliveries.try_join_next().is_some() {}
        }
        deliveries.join_all().await;
    }

    async fn deliver(&self, stopped: &Stopped) -> Result<()> {
        self.engine.on_task_event(&stopped.event).await?;
        self.services.runner.settle(stopped.task);
        Ok(())
    }

    async fn reconcile(self) {
        loop {
            sleep(RECONCILE_INTERVAL).await;
            persist("reconcile", || self.engine.reconcile(LAUNCH_GRACE)).await;
        }
    }

    async fn publish(self) {
        let mut writes = self.services.table_written.subscribe();
        loop {
            persist("publish events", || self.empty_stream()).await;
            writes.changed().await.ok();
        }
    }

    pub async fn empty_stream(&self) -> Result<()> {
        loop {
            let page = self.services.table().read_stream(STREAM_PAGE_RECORDS)?;
            let Some(mut page) = page else { return Ok(()) };
            let changes = page.changes.drain(..).map(|c| StoredChange { old: c.old, new: c.new });
            self.engine.publish(&changes.collect::<Vec<_>>()).await?;
            self.services.table().trim_stream(&page)?;
        }
    }

    /// Syncs SQLite's log soon after each write. Left to a checkpoint, that would hold up every
    /// request for tens of milliseconds.
    pub async fn sync_log(self, log: PathBuf) {
        let mut writes = self.services.table_written.subscribe();
        while writes.changed().await.is_ok() {
            sleep(SYNC_PAUSE).await;
            // The checkpoint syncs it again, and reports a failure.
            File::open(&log).and_then(async |log| log.sync_data().await).await.ok();
        }
    }

    async fn expire(self) {
        loop {
            if let Err(error) = self.delete_expired().await {
                tracing::warn!("cannot delete expired data: {error:#}");
            }
            sleep(EXPIRY_INTERVAL).await;
        }
    }

    async fn delete_expired(&self) -> Result<()> {
        let mut next = Some(SweepCursor::default());
        while let Some(cursor) = next {
            next = self.services.table().sweep_expired(TABLE, cursor, Timestamp::now())?;
            sleep(EXPIRY_PAGE_PAUSE).await;
        }
        let runner = Arc::clone(&self.services.runner);
        let retention = Duration::from_hours(24) * RETENTION_DAYS;
        Ok(spawn_blocking(move || runner.logs().expire(retention)).await??)
    }
}

/// Tries until it succeeds: what fails here is the disk, which may have room again later.
async fn persist<T, E: Display, F: Future<Output = Result<T, E>>>(
    action: &str,
    attempt: impl Fn() -> F,
) {
    while let Err(error) = attempt().await.map(drop).map_err(|error| format!("{error:#}")) {
        tracing::error!("cannot {action}, and will try again: {error}");
        sleep(RETRY_PAUSE).await;
    }
}
