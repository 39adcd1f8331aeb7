//! `weir dev`: runs the local server until it is told to stop.

use std::env::{self, VarError};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use tokio::runtime::Runtime;
use weir_local::{Options, Server};

use crate::signals::StopSignals;

/// Run the whole service here, with local processes as workers
#[derive(Args)]
#[command(
    after_help = "The root key is WEIR_ROOT_KEY, or else is made once and kept in DIR/root-key.

Examples:
  weir dev --apply weir.yaml
  weir dev --port 0 --data /tmp/trial --max-workers 4"
)]
pub struct DevArgs {
    /// The port, on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = Options::default().port)]
    port: u16,
    /// The folder in which state is kept
    #[arg(long, value_name = "DIR", default_value_os_t = Options::default().data)]
    data: PathBuf,
    /// The worker cap; 0 is none
    #[arg(long, value_name = "N", env = "ECS_MAX_WORKERS", allow_negative_numbers = true)]
    #[arg(default_value_t = Options::default().max_workers)]
    max_workers: i64,
    /// The ceiling on top-level workflows that have not ended; 0 is none
    #[arg(long, value_name = "N", env = "WORKFLOW_MAX_ACTIVE", allow_negative_numbers = true)]
    #[arg(default_value_t = Options::default().max_active)]
    max_active: i64,
    /// The time from SIGTERM to SIGKILL when a worker is stopped
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().stop_timeout.as_secs())]
    stop_timeout: u64,
    /// Append the outgoing events to this file, one per line
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Apply this file of accounts and definitions before reporting ready
    #[arg(long, value_name = "FILE")]
    apply: Option<PathBuf>,
    /// Hand one more of this shell's variables to workers; repeatable
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pass_env: Vec<String>,
}

pub fn run(args: DevArgs) -> Result<()> {
    let options = Options {
        port: args.port,
        data: args.data,
        max_workers: args.max_workers,
        max_active: args.max_active,
        stop_timeout: Duration::from_secs(args.stop_timeout),
        events: args.events,
        pass_env: args.pass_env,
        root_key: match env::var("WEIR_ROOT_KEY") {
            Err(VarError::NotPresent) => None,
            key => Some(key.context("cannot use WEIR_ROOT_KEY")?),
        },
    };
    Runtime::new()?.block_on(async {
        // `nohup` takes standard error off the terminal, and hearing a hangup would undo its work.
        let mut signals = StopSignals::listen(io::stderr().is_terminal())?;
        let server = Server::start(options).await?;
        let ready = announce(&server, args.apply);
        if ready.is_ok() {
            signals.next().await;
            tracing::info!("stopping the workers; press Ctrl-C again to leave at once");
        }
        tokio::select! {
            () = server.stop() => ready,
            () = signals.next() => bail!("left at once; the next start ends any remaining workers"),
        }
    })
}

/// Blocks this thread only: the server runs on the runtime's others.
fn announce(server: &Server, apply: Option<PathBuf>) -> Result<()> {
    if let Some(file) = apply {
        let target = crate::client::Target::new(&server.url, &server.root_key)?;
        crate::commands::apply_file(&crate::client::Client::new(target), &file)?;
    }
    if io::stderr().is_terminal() {
        eprintln!("Console: {}", server.sign_in_url());
    }
    crate::term::print(format!("weir is ready at {}", server.url))
}

fn variable_name(name: &str) -> Result<String, &'static str> {
    match name.is_empty() || name.contains('=') {
        true => Err("give only the variable's name; its value comes from the environment"),
        false => Ok(name.to_owned()),
    }
}
