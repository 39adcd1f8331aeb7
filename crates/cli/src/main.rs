//! The `weir` command: a local server, a demo, and a client of any weir.

mod client;
mod commands;
mod demo;
mod dev;
mod exit;
mod input;
mod manifest;
mod parallel;
mod signals;
mod snapshot;
mod term;
mod usage;
mod values;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use tracing_subscriber::EnvFilter;

use crate::client::{Client, Target};
use crate::commands::Context;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const GUIDE: &str = "\
Commands talk to WEIR_URL with the key in WEIR_TOKEN, or else to the `weir dev` of this folder.
They exit 0 on success, 1 on a refusal or a workflow that did not complete, 2 on wrong usage.

Examples:
  weir demo                                  see what weir does
  weir dev &                                 run it here
  weir definition set hello -- echo hello    say what a workflow runs
  weir submit hello --wait                   run one";

/// A workflow queue for multi-tenant platforms
#[derive(Parser)]
#[command(name = "weir", version, after_help = GUIDE, max_term_width = 100)]
struct Cli {
    /// Print JSON in place of text
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Dev(dev::DevArgs),
    #[command(flatten)]
    Client(Box<commands::Command>),
    /// Print a script that completes weir's commands in a shell
    #[command(after_help = "Examples:
  source <(weir completions bash)
  weir completions fish > ~/.config/fish/completions/weir.fish")]
    Completions {
        shell: Shell,
    },
    #[command(hide = true)]
    DemoWorker(demo::Worker),
}

fn main() -> ExitCode {
    exit::report(run(Cli::parse()))
}

fn run(Cli { json, command }: Cli) -> Result<()> {
    match command {
        Command::Client(command) => {
            command.run(&Context { client: Client::new(Target::from_environment()?), json })
        }
        Command::Dev(args) => {
            log_to_stderr();
            dev::run(args)
        }
        Command::Demo(demo) => {
            log_to_stderr();
            demo.run(json)
        }
        Command::DemoWorker(worker) => worker.run(),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: Shell) -> Result<()> {
    // The generator would offer hidden commands too.
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
    let mut weir = clap::Command::new("weir").args(all.get_arguments()).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut weir, "weir", &mut script);
    term::print(String::from_utf8(script)?.trim_end())
}

/// Starts the server's log. `WEIR_LOG=info` adds a line for each change of a workflow.
fn log_to_stderr() {
    let filter = EnvFilter::try_from_env("WEIR_LOG").unwrap_or_else(|_| "warn".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    // Or a closed terminal would make the next line a panic.
    let log = log.log_internal_errors(false);
    log.with_writer(io::stderr).with_ansi(io::stderr().is_terminal()).init();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        Cli::command().debug_assert();
    }
}
