//! One request, sent again until it is answered.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request, StatusCode, header};
use weir_core::Refusal;

use super::Target;
use crate::parallel::REQUESTS_AT_ONCE;

/// Well above the longest that a healthy server holds an answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_BYTES_MAX: u64 = 64 << 20;

/// About 20 seconds in all, which outlasts a restart or a burst of throttling.
const RESENDS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(3))
    .with_max_times(10)
    .with_jitter();

pub trait Refusable<T> {
    /// `None` if the server refused with this status.
    fn unless_refused(self, status: StatusCode) -> Result<Option<T>>;
}

impl<T> Refusable<T> for Result<T> {
    fn unless_refused(self, status: StatusCode) -> Result<Option<T>> {
        match self {
            Err(error) if error.downcast_ref().is_some_and(|r: &Refusal| r.status == status) => {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

pub struct Reply {
    pub status: StatusCode,
    /// Whether an earlier send may have taken effect unseen.
    pub was_resent: bool,
    body: Vec<u8>,
}

impl Reply {
    pub fn accepted(self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        Err(match self.refusal() {
            Some(refusal) => refusal.into(),
            None => anyhow!("the server answered {}, and not as weir does", self.status),
        })
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_slice(&self.accepted()?.body).context("the server's answer is not weir's")
    }

    fn refusal(&self) -> Option<Refusal> {
        serde_json::from_slice(&self.body).ok()
    }

    /// A 429 without a problem document is the gateway's throttle, and not a full ceiling.
    fn is_passing_fault(&self) -> bool {
        matches!(self.status.as_u16(), 500 | 502..=504)
            || (self.status == StatusCode::TOO_MANY_REQUESTS && self.refusal().is_none())
    }
}

pub struct Transport {
    agent: ureq::Agent,
    target: Target,
    has_answered: AtomicBool,
}

impl Transport {
    pub fn new(target: Target) -> Self {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(ureq::Proxy::try_from_env().filter(|_| !target.is_loopback))
            .user_agent(concat!("weir/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_call(Some(ANSWER_TIMEOUT))
            .max_idle_connections(REQUESTS_AT_ONCE)
            .max_idle_connections_per_host(REQUESTS_AT_ONCE);
        Self { agent: agent.build().into(), target, has_answered: AtomicBool::new(false) }
    }

    /// Only for a request that does no harm when it takes effect twice.
    pub fn send(&self, method: Method, path: &str, body: Option<&[u8]>) -> Result<Reply> {
        let mut delays = RESENDS.build();
        let mut was_resent = false;
        loop {
            let outcome = self.send_once(&method, path, body);
            let is_passing = match &outcome {
                Ok(reply) => reply.is_passing_fault(),
                Err(error) => error.downcast_ref().is_some_and(|error| self.may_pass(error)),
            };
            match delays.next().filter(|_| is_passing) {
                Some(delay) => thread::sleep(delay),
                None => return outcome.map(|reply| Reply { was_resent, ..reply }),
            }
            was_resent = true;
        }
    }

    pub fn url(&self) -> &str {
        &self.target.url
    }

    pub fn send_once(&self, method: &Method, path: &str, body: Option<&[u8]>) -> Result<Reply> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/v1/{path}", self.target.url))
            .header(header::AUTHORIZATION, &self.target.authorization);
        let response = match body {
            Some(body) => {
                self.agent.run(request.header(header::CONTENT_TYPE, "application/json").body(body)?)
            }
            None => self.agent.run(request.body(())?),
        };
        let reply = response.and_then(|mut response| {
            self.has_answered.store(true, Ordering::Relaxed);
            let body = response.body_mut().with_config().limit(REPLY_BYTES_MAX).read_to_vec()?;
            Ok(Reply { status: response.status(), was_resent: false, body })
        });
        let hint = if self.target.is_loopback { " (is `weir dev` running?)" } else { "" };
        reply.with_context(|| format!("no answer from {}{hint}", self.target.url))
    }

    /// A server that was never there is reported at once; one that went away may be restarting.
    fn may_pass(&self, error: &ureq::Error) -> bool {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let was_cut_off = match error {
            ureq::Error::Io(error) => matches!(
                error.kind(),
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
            ),
            _ => false,
        };
        was_cut_off || self.has_answered.load(Ordering::Relaxed)
    }
}
