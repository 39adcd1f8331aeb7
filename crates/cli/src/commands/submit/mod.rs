mod lines;
mod send;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::Args;
use weir_core::AccountPath;
use weir_core::json::Json;
use weir_core::parameters::Parameters;
use weir_core::request::Submission;

use super::{Context, wait};
use crate::client::fresh_idempotency_key;
use crate::exit::{self, WrongUsage};
use crate::input::Input;
use crate::term;
use crate::values::{self, DefinitionName, When};

/// Queue a workflow, or a file of them, and print each id
#[derive(Args)]
#[command(after_help = r#"Examples:
  weir submit transcode --account acme -p file=a.mov
  weir submit report --input figures.json --wait
  weir submit transcode --from jobs.jsonl

Each line of a --from file is a submit body without "definition", and the flags are its defaults:
  {"account": "acme", "parameters": {"file": "a.mov"}}"#)]
pub struct Submit {
    /// The definition to run
    #[arg(value_name = "NAME")]
    definition: DefinitionName,
    /// The account to run it in [default: the key's own]
    #[arg(short, long)]
    account: Option<AccountPath>,
    /// A parameter for the worker; repeatable
    #[arg(short, long = "parameter", alias = "param", value_name = "KEY=VALUE")]
    #[arg(value_parser = values::pair::<String, String>)]
    parameters: Vec<(String, String)>,
    /// A JSON file for the worker to read; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    input: Option<PathBuf>,
    /// Submit one workflow for each line of a JSON Lines file; - is standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Wait for the end, and exit 1 unless all completed
    #[arg(short, long)]
    wait: bool,
    /// From -100 to 100; higher goes first within the account
    #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
    priority: i64,
    /// Start no sooner than this time, or this long from now, such as 90m
    #[arg(long, value_name = "TIME", value_parser = values::future_time)]
    not_before: Option<When>,
    /// While a workflow with this key is waiting or running, print that one
    #[arg(long, value_name = "KEY", conflicts_with = "from")]
    dedupe_key: Option<String>,
    /// Makes the command safe to run again: the same key gives the same workflows
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// For a sub-workflow: its failure does not fail its parent
    #[arg(long)]
    allow_failure: bool,
}

impl Submit {
    pub fn run(self, context: &Context) -> Result<()> {
        let submission = self.submission()?;
        let key = self.idempotency_key.clone().unwrap_or_else(fresh_idempotency_key);
        match &self.from {
            Some(file) => self.submit_file(context, &Input::read(file)?, &submission, &key),
            None => {
                self.submit_one(context, Submission { idempotency_key: Some(key), ..submission })
            }
        }
    }

    fn submit_one(&self, context: &Context, submission: Submission) -> Result<()> {
        submission.validate()?;
        let workflow = context.client.submit(&submission)?;
        if !context.json {
            term::print(workflow.id)?;
        }
        let mut workflows = [workflow];
        if self.wait {
            wait::until_ended(&context.client, &mut workflows, None)?;
        }
        if context.json {
            term::print_json(&workflows[0])?;
        }
        if self.wait { wait::ensure_completed(&workflows) } else { Ok(()) }
    }

    fn submit_file(
        &self,
        context: &Context,
        file: &Input,
        base: &Submission,
        key: &str,
    ) -> Result<()> {
        let lines = lines::read_checked(&context.client, file, &self.definition, base, key)?;
        let outcomes = send::all(context, &lines).with_context(|| {
            let time =
                base.not_before.map(|time| format!(" --not-before {time}")).unwrap_or_default();
            format!("stopped part way; to go on, run it again with --idempotency-key {key}{time}")
        })?;
        let (mut workflows, mut faults) = (Vec::new(), Vec::new());
        for (line, outcome) in lines.iter().zip(outcomes) {
            match outcome {
                Ok(workflow) => workflows.push(workflow),
                Err(refusal) => faults.push(file.fault(line.number, refusal)),
            }
        }
        if self.wait && faults.is_empty() {
            wait::until_ended(&context.client, &mut workflows, None)?;
        }
        if context.json {
            term::print_json_list("workflows", &workflows)?;
        }
        exit::ensure_no(faults, |refused| {
            format!(
                "{refused} of {} refused; any others were submitted",
                term::count(lines.len(), "line")
            )
        })?;
        if self.wait { wait::ensure_completed(&workflows) } else { Ok(()) }
    }

    /// What the flags ask for.
    fn submission(&self) -> Result<Submission> {
        if let (Some(When { time, is_relative: true }), Some(_)) =
            (self.not_before, &self.idempotency_key)
        {
            bail!(WrongUsage(format!(
                "a delay ends at another time in each run, which --idempotency-key would refuse; \
                 give a time, such as --not-before {time}"
            )));
        }
        let fits = self.definition.check_usable_in(self.account.as_ref());
        fits.map_err(|refusal| WrongUsage(refusal.detail))?;
        let mut parameters = BTreeMap::new();
        for (name, value) in &self.parameters {
            if parameters.insert(name.clone(), Json::of(value)).is_some() {
                bail!(WrongUsage(format!("the parameter {name} is given twice")));
            }
        }
        Ok(Submission {
            account: self.account.clone().or(self.definition.account.clone()),
            parameters: Parameters(parameters),
            input: self.input.as_deref().map(read_json).transpose()?,
            priority: self.priority,
            dedupe_key: self.dedupe_key.clone(),
            not_before: self.not_before.map(|when| when.time),
            allow_failure: self.allow_failure,
            ..Submission::of(self.definition.name.clone())
        })
    }
}

fn read_json(path: &Path) -> Result<Json> {
    let file = Input::read(path)?;
    let json = serde_json::from_str::<Json>(&file.text);
    Ok(json.with_context(|| format!("{file} is not JSON"))?.compact())
}
