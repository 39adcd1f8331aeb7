//! From a JSON Lines file to submissions that the server will take.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, ensure};
use ureq::http::StatusCode;
use weir_core::access::Caller;
use weir_core::json::Json;
use weir_core::request::Submission;
use weir_core::workflow::Workflow;
use weir_core::{Name, WorkflowId};

use crate::client::{Client, Refusable};
use crate::input::Input;
use crate::snapshot::Snapshot;
use crate::values::DefinitionName;
use crate::{exit, term};

type Fields = BTreeMap<String, Json>;

pub struct Line {
    pub number: usize,
    pub submission: Submission,
}

/// Fails if any line is wrong. A line without an idempotency key gets `KEY:LINE`.
pub fn read_checked(
    client: &Client,
    file: &Input,
    definition: &DefinitionName,
    base: &Submission,
    key: &str,
) -> Result<Vec<Line>> {
    ensure!(
        !file.text.trim_start().starts_with('['),
        "{file} is a JSON array, and --from wants one object on each line; `jq -c '.[]'` converts it"
    );
    let defaults: Fields = Json::of(base).parse()?;
    let (mut lines, mut faults) = (Vec::new(), BTreeMap::new());
    for (number, text) in (1..).zip(file.text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
        match parse(text, &defaults, definition, base, format!("{key}:{number}")) {
            Ok(submission) => lines.push(Line { number, submission }),
            Err(cause) => drop(faults.insert(number, cause)),
        }
    }
    faults.extend(refusals_to_come(client, &lines)?);
    let faults = faults.into_iter().map(|(number, cause)| file.fault(number, cause)).collect();
    exit::ensure_no(faults, |wrong| {
        format!("{file} has {}; nothing was submitted", term::count(wrong, "wrong line"))
    })?;
    if lines.is_empty() {
        term::remark(format!("{file} is empty; nothing was submitted."));
    }
    Ok(lines)
}

fn parse(
    text: &str,
    defaults: &Fields,
    definition: &DefinitionName,
    base: &Submission,
    key: String,
) -> Result<Submission> {
    let json: Json = serde_json::from_str(text).map_err(|error| {
        anyhow!("not one JSON value: {}", error.to_string().replace(" line 1 ", " "))
    })?;
    let mut fields = defaults.clone();
    // Exports write null for an empty cell.
    fields.extend(json.parse::<Fields>()?.into_iter().filter(|(_, value)| value.text() != "null"));
    let mut submission: Submission = Json::of(&fields).parse()?;
    let (named, wanted): (&Name, _) = (&submission.definition, &base.definition);
    ensure!(named == wanted, "definition: the line names {named}, and the command {wanted}");
    definition.check_usable_in(submission.account.as_ref())?;
    for (name, value) in &base.parameters.0 {
        submission.parameters.0.entry(name.clone()).or_insert_with(|| value.clone());
    }
    submission.idempotency_key.get_or_insert(key);
    submission.validate()?;
    Ok(submission)
}

/// What the server would say against each line, such as that its account does not exist.
fn refusals_to_come(client: &Client, lines: &[Line]) -> Result<Vec<(usize, anyhow::Error)>> {
    // A worker's token may submit, but may not read the settings.
    let Some(grant) = client.grant().unless_refused(StatusCode::FORBIDDEN)? else {
        return Ok(Vec::new());
    };
    let accounts = lines.iter().map(|line| line.submission.account.as_ref());
    let accounts: BTreeSet<_> = accounts.map(|named| named.unwrap_or(&grant.account)).collect();
    let mut snapshot = Snapshot::load(client, grant.clone())?;
    snapshot.load_definitions(client, |path| accounts.contains(path))?;
    let (config, caller) = (snapshot.config(), Caller::Key(snapshot.grant));
    let refusal = |line: &Line| {
        let workflow = Workflow::requested(&config, &caller, &line.submission, WorkflowId::MIN);
        workflow.and_then(|workflow| workflow.check_launchable(&config, client.url())).err()
    };
    Ok(lines.iter().filter_map(|line| Some((line.number, refusal(line)?.into()))).collect())
}
