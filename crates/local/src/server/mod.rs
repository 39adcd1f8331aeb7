//! `weir dev`: the engine and the API in one process, over the stand-ins.

mod data_folder;
mod http;
mod inbox;
mod services;
mod triggers;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;
use weir_engine::{Engine, FleetSettings, Settings};

use crate::ecs;
use crate::runner::{self, Runner};
use crate::table::Table;
use data_folder::{DataFolder, checked_root_key};
use inbox::Inbox;
use services::Services;
use triggers::Triggers;

const TABLE: &str = "weir";
const TABLE_FILE: &str = "table.sqlite";
const TABLE_LOG_FILE: &str = "table.sqlite-wal";
const WORKERS_FILE: &str = "workers.jsonl";
const REQUESTS_FILE: &str = "requests.jsonl";
const RETENTION_DAYS: u32 = 30;
/// How long each step of a stop may take. The next start does whatever is left.
const STOP_PATIENCE: Duration = Duration::from_secs(10);
/// For answers under way at a stop; a `?wait=` request is cut off.
const ANSWER_PATIENCE: Duration = Duration::from_millis(200);
/// The most that macOS allows. Its default of 256 would do for only about a hundred workers.
const OPEN_FILES: u64 = 10_240;

#[derive(Clone)]
pub struct Options {
    /// On 127.0.0.1; 0 picks a free one.
    pub port: u16,
    pub data: PathBuf,
    /// 0 or less is no limit, here and in `max_active`.
    pub max_workers: i64,
    pub max_active: i64,
    pub stop_timeout: Duration,
    /// The file to which outgoing events are appended.
    pub events: Option<PathBuf>,
    /// Further variables of this process to hand to workers.
    pub pass_env: Vec<String>,
    /// If none is given, one is made and kept in the data folder.
    pub root_key: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            port: 7070,
            data: ".weir".into(),
            max_workers: 16,
            max_active: 1024,
            stop_timeout: Duration::from_secs(30),
            events: None,
            pass_env: Vec::new(),
            root_key: None,
        }
    }
}

/// A running server. Dropping it without [`Server::stop`] is like a crash: its workers live on.
pub struct Server {
    pub url: String,
    pub root_key: String,
    triggers: Triggers,
    /// All that may start a worker, or has nothing to finish at a stop.
    background: JoinSet<()>,
    task_events: JoinHandle<()>,
    http: JoinHandle<()>,
    stop_http: oneshot::Sender<()>,
    _folder: DataFolder,
}

impl Server {
    /// Returns once what an earlier run left is cleared up and requests are being answered.
    pub async fn start(options: Options) -> Result<Self> {
        allow_more_open_files();
        let folder = DataFolder::open(&options.data).await?;
        let listener = http::listen(options.port).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let root_key = match &options.root_key {
            Some(key) => checked_root_key(key).context("cannot use WEIR_ROOT_KEY")?,
            None => folder.root_key()?,
        };
        let events = options.events.as_deref().map(open_events).transpose()?;
        let table = open_table(&folder).with_context(|| folder.damaged(TABLE_FILE))?;
        let runner = Runner::start(runner::Options {
            journal: folder.file(WORKERS_FILE),
            logs: folder.file("logs"),
            inherited: inherited_variables(&options.pass_env),
            stop_timeout: options.stop_timeout,
        });
        let (runner, mut stopped) = runner.await.with_context(|| folder.damaged(WORKERS_FILE))?;
        let (services, timers) = Services::new(table, runner, root_key.clone(), events);
        let engine = Engine::new(&services.sdk_config(), settings(&options, &url));
        let triggers = Triggers { engine: engine.clone(), services };
        let inbox = Inbox::open(&folder.file(REQUESTS_FILE), triggers.clone())
            .with_context(|| folder.damaged(REQUESTS_FILE))?;
        let resumed = triggers.resume(&mut stopped).await;
        resumed.with_context(|| format!("cannot use {}", folder.file(TABLE_FILE).display()))?;
        folder.write("url", &url)?;

        let mut background = triggers.spawn(timers);
        background.spawn(Arc::clone(&inbox).retry());
        background.spawn(triggers.clone().sync_log(folder.file(TABLE_LOG_FILE)));
        let task_events = tokio::spawn(triggers.clone().deliver_task_events(stopped));
        let routes = weir_api::router(engine.clone())
            .route("/local/events", inbox.route().with_state(engine));
        let (stop_http, http_stopped) = oneshot::channel();
        let http = tokio::spawn(http::serve(listener, routes, http_stopped));
        Ok(Self {
            url,
            root_key,
            triggers,
            background,
            task_events,
            http,
            stop_http,
            _folder: folder,
        })
    }

    /// A link that opens the web console, signed in with the root key.
    pub fn sign_in_url(&self) -> String {
        let key = serde_urlencoded::to_string([("key", &self.root_key)]).expect("a pair of texts");
        format!("{}/login#{key}", self.url)
    }

    /// Stops the workers, whose attempts count as interrupted, and then the server.
    pub async fn stop(mut self) {
        self.background.shutdown().await;
        // The API stays up meanwhile: a stopping worker may still report its output.
        self.triggers.services.runner.stop().await;
        timeout(STOP_PATIENCE, self.task_events).await.ok();
        self.stop_http.send(()).ok();
        timeout(ANSWER_PATIENCE, self.http).await.ok();
        if self.triggers.services.has_listener() {
            timeout(STOP_PATIENCE, self.triggers.empty_stream()).await.ok();
        }
    }
}

fn open_table(folder: &DataFolder) -> Result<Table> {
    let path = folder.file(TABLE_FILE);
    // The journal is made after the table, so this is a table lost and not one yet to be made.
    if folder.file(WORKERS_FILE).exists() {
        ensure!(path.metadata()?.len() > 0, "the file is empty");
    }
    Ok(Table::on_disk(&path)?)
}

fn open_events(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path);
    file.with_context(|| format!("cannot open {} for --events", path.display()))
}

fn settings(options: &Options, url: &str) -> Settings {
    Settings {
        table: TABLE.into(),
        bus: "weir".into(),
        timer_queue_url: "timers".into(),
        root_key_secret: "root-key".into(),
        url: url.into(),
        max_workers: options.max_workers,
        max_active: options.max_active,
        retention_days: RETENTION_DAYS,
        launch_rate: 0,
        is_local: true,
        fleet: FleetSettings {
            stack_id: "local".into(),
            cluster: ecs::CLUSTER.into(),
            subnets: Vec::new(),
            security_groups: Vec::new(),
            assign_public_ip: false,
            default_task_definition: "default".into(),
        },
    }
}

fn inherited_variables(passed: &[String]) -> BTreeMap<OsString, OsString> {
    let is_inherited = |name: &str| {
        matches!(name, "PATH" | "HOME" | "TMPDIR" | "LANG" | "LANGUAGE")
            || name.starts_with("LC_")
            || passed.iter().any(|passed| passed == name)
    };
    env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited)).collect()
}

fn allow_more_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES);
    if current.is_some_and(|current| current < wanted) {
        // If this is refused, a worker that finds no descriptor says so as it fails to start.
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
}
