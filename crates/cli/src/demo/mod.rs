//! `weir demo`: a short story on a real server, judged by what its workers record.

mod record;
mod stage;
mod story;
mod verdict;
mod worker;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;
use console::style;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use weir_local::{Options, Server};

use crate::client::{Client, Target};
use crate::signals::StopSignals;
use crate::term;
use record::Record;
use verdict::Verdict;
pub use worker::Worker;

/// Watch tenants share a small fleet, and see every limit hold
#[derive(Args)]
#[command(after_help = "It needs nothing but this program, and leaves nothing behind.

Examples:
  weir demo
  weir demo --keep")]
pub struct Demo {
    /// Stay up afterwards, and print a link that signs in to the console
    #[arg(long)]
    keep: bool,
}

impl Demo {
    pub fn run(self, json: bool) -> Result<()> {
        let folder = tempfile::Builder::new().prefix("weir-demo-").tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let runtime = Runtime::new()?;
        let interrupt = on_interrupt(&runtime)?;
        let data = folder.path().join("data");
        let options =
            Options { port: 0, data, max_workers: story::WORKER_CAP, ..Options::default() };
        let server = runtime.block_on(Server::start(options))?;
        let outcome = perform(&server, folder.path(), json, || interrupt.is_finished());
        if self.keep && outcome.is_ok() {
            invite(&server, json)?;
            runtime.block_on(interrupt)?;
        }
        runtime.block_on(server.stop());
        outcome
    }
}

fn perform(
    server: &Server,
    folder: &Path,
    json: bool,
    is_interrupted: impl Fn() -> bool,
) -> Result<()> {
    let client = Client::new(Target::new(&server.url, &server.root_key)?);
    let record = Record::at(folder.join("record"));
    story::set_up(&client, &record)?;
    stage::play(&client, &record, !json, is_interrupted)?;
    let verdict = Verdict::new(&client, &record.read()?)?;
    if json { term::print_json(&verdict) } else { term::print_lines(verdict.lines()) }?;
    ensure!(verdict.passed, "a limit was passed, or a workflow did not complete exactly once");
    Ok(())
}

fn invite(server @ Server { url, root_key, .. }: &Server, json: bool) -> Result<()> {
    let link = server.sign_in_url();
    if json {
        return term::print_json(
            &serde_json::json!({"url": url, "key": root_key, "console": link}),
        );
    }
    term::print_lines([
        String::new(),
        style("The server stays up until Ctrl-C.").bold().to_string(),
        format!("  Console:       {link}"),
        format!("  Command line:  export WEIR_URL={url} WEIR_TOKEN={root_key}"),
    ])
}

/// A task that ends when the demo is told to, so that it can still stop its workers and tidy up.
fn on_interrupt(runtime: &Runtime) -> Result<JoinHandle<()>> {
    let _inside = runtime.enter();
    let mut signals = StopSignals::listen(true)?;
    Ok(runtime.spawn(async move { signals.next().await }))
}
