//! Weir's use cases, one per file. Each reads, lets `weir-core` decide, and writes on a condition.
//!
//! Lambda, `weir dev` and the simulation all call these same handlers. They differ only in the
//! HTTP client and the clock of the [`SdkConfig`] that they pass in.

mod accounts;
mod advance;
mod authenticate;
mod bus;
mod cancel;
mod configuration;
mod definitions;
mod dispatch;
mod edit;
mod events;
mod family;
mod keys;
mod launch;
mod list;
mod logs;
mod output;
mod paging;
mod read;
mod reconcile;
mod retry;
mod settings;
mod shared;
mod signals;
mod signing;
mod submit;
mod summary;
mod task_events;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_sdk_sqs::config::retry::RetryConfig;
use aws_sdk_sqs::config::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use aws_types::sdk_config::SharedTimeSource;
use weir_core::workflow::lifecycle::Moment;
use weir_core::{Code, Refusal, Time, WorkflowId};
use weir_fleet::Fleet;
use weir_store::Store;

pub use authenticate::Principal;
pub use edit::Edit;
pub use events::StoredChange;
pub use logs::LogQuery;
pub use paging::PageQuery;
pub use reconcile::LAUNCH_GRACE;
pub use settings::Settings;
pub use signals::Signal;
pub use submit::Submitted;
pub use summary::Gauges;
pub use weir_fleet::FleetSettings;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] weir_store::Error),
    #[error("ECS: {0}")]
    Fleet(#[from] weir_fleet::Error),
    #[error("{service}: {cause}")]
    Call { service: &'static str, cause: String },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn call(service: &'static str, error: impl std::error::Error) -> Self {
        Self::Call { service, cause: aws_sdk_sqs::error::DisplayErrorContext(error).to_string() }
    }

    /// What to tell the caller. A fault of ours is logged here, and its details stay in the log.
    pub fn into_refusal(self) -> Refusal {
        let Self::Refused(refusal) = self else {
            tracing::error!(error = %self, "a request failed");
            let detail = "weir could not reach or write its storage, and its log says why. The request may have \
                          taken effect; send it again, with the same idempotency key if it is a submit";
            return Refusal::new(Code::Unavailable, detail);
        };
        refusal
    }
}

/// What a request made, or found already there.
#[derive(Debug)]
pub struct Saved<T> {
    pub value: T,
    pub created: bool,
}

#[derive(Clone)]
pub struct Engine(Arc<Parts>);

/// What the clones of one [`Engine`] share: clients, and caches that only buy speed.
pub struct Parts {
    settings: Settings,
    store: Store,
    fleet: Fleet,
    bus: bus::Bus,
    clock: SharedTimeSource,
    config: configuration::Cache,
    last_edit: configuration::LastEdit,
    root_key: authenticate::RootKey,
    summary: summary::Cache,
    breather: dispatch::Breather,
    signals: signals::Tally,
    last_id: Mutex<WorkflowId>,
}

impl std::ops::Deref for Engine {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Engine {
    pub fn new(aws: &SdkConfig, settings: Settings) -> Self {
        // The SDK's defaults wait for minutes, or for ever, which is far past a function's own limit.
        let timeouts = |attempt, operation| {
            let timeouts = TimeoutConfig::builder().connect_timeout(Duration::from_secs(2));
            let timeouts = timeouts.operation_attempt_timeout(Duration::from_secs(attempt));
            let retries = RetryConfig::standard()
                .with_max_attempts(4)
                .with_initial_backoff(Duration::from_millis(50));
            let timeouts = timeouts.operation_timeout(Duration::from_secs(operation)).build();
            aws.to_builder().timeout_config(timeouts).retry_config(retries).build()
        };
        let (quick, slow) = (timeouts(5, 12), timeouts(10, 20));
        Self(Arc::new(Parts {
            store: Store::new(&quick, &settings.table),
            fleet: Fleet::new(&slow, settings.fleet.clone()),
            bus: bus::Bus::new(&quick, &settings),
            root_key: authenticate::RootKey::new(&quick),
            clock: aws.time_source().unwrap_or_default(),
            config: configuration::Cache::default(),
            last_edit: configuration::LastEdit::default(),
            summary: summary::Cache::default(),
            breather: dispatch::Breather::default(),
            signals: signals::Tally::default(),
            last_id: Mutex::new(WorkflowId::MIN),
            settings,
        }))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn now(&self) -> Time {
        self.clock.now().into()
    }

    fn moment(&self) -> Moment {
        Moment { now: self.now(), jitter: fastrand::f64(), retention: self.settings.retention() }
    }

    fn new_id(&self) -> WorkflowId {
        let mut last = self.last_id.lock().expect("no holder panics");
        *last = WorkflowId::after(*last, self.now(), fastrand::u128(..));
        *last
    }
}

/// Logs the failure of a step that the sweep will make up for.
fn or_log<T>(step: &str, result: std::result::Result<T, impl Into<Error>>) -> Option<T> {
    result.map_err(|error| tracing::warn!(error = %error.into(), "could not {step}")).ok()
}
