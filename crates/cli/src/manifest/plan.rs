//! The requests that bring the server in line with a file, checked and in a workable order.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use weir_core::config::{Change, Config};
use weir_core::{AccountPath, Refusal};

use super::difference::{self, FieldChange};
use super::file::{Manifest, Place};
use crate::client::{Client, Subject};
use crate::input::Input;
use crate::snapshot::Snapshot;
use crate::{exit, term};

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub unchanged: usize,
    faults: Vec<(usize, String)>,
}

pub struct Step {
    pub subject: Subject,
    pub is_new: bool,
    /// From the server's settings or, for a new subject, from the defaults.
    pub changes: Vec<FieldChange>,
    pub line: usize,
}

impl Step {
    /// A patch leaves alone what the file does not change, even if someone else just did.
    pub fn send(&self, client: &Client) -> Result<()> {
        let body = difference::merge_patch(&self.changes);
        let send = if self.is_new { Client::put } else { Client::patch };
        send(client, &self.subject, &body).map(drop)
    }
}

impl Plan {
    /// Fails, naming each line, if the server would refuse any of the file. Only the task
    /// definitions that a tenant may use are not checked: those set above it are hidden from it.
    pub fn new(client: &Client, file: &Input) -> Result<Self> {
        let manifest = Manifest::parse(file)?;
        let current = what_matters_to(&manifest, client)?;
        let mut plan = Self::between(&current, manifest, client.health()?.local);
        plan.faults.sort();
        let faults = plan.faults.drain(..).map(|(line, cause)| file.fault(line, cause)).collect();
        exit::ensure_no(faults, |faults| {
            format!("{file} has {}; nothing was changed", term::count(faults, "error"))
        })?;
        Ok(plan)
    }

    fn between(current: &Snapshot, mut manifest: Manifest, is_local: bool) -> Self {
        keep_what_is_not_named(current, &mut manifest);
        let (staged, grant) = (staged(current, &manifest), &current.grant);
        let mut plan = Self { faults: manifest.faults, ..Self::default() };
        for (path, entry) in &manifest.accounts {
            let subject = Subject::Account(path.clone());
            plan.add(subject, current.accounts.get(path), &entry.settings, &entry.place, || {
                staged.put_account(grant, path, entry.settings.clone())
            });
        }
        for (key @ (owner, name), entry) in &manifest.definitions {
            let subject = Subject::Definition(owner.clone(), name.clone());
            plan.add(subject, current.definitions.get(key), &entry.settings, &entry.place, || {
                let change = staged.put_definition(grant, owner, name, entry.settings.clone())?;
                entry.settings.check_program(is_local).map(|()| change)
            });
        }
        plan.steps.sort_by_key(|step| turn(&step.subject, &staged, &grant.account));
        plan
    }

    fn add<T: Default + PartialEq + Serialize>(
        &mut self,
        subject: Subject,
        before: Option<&T>,
        after: &T,
        place: &Place,
        check: impl FnOnce() -> Result<Change, Refusal>,
    ) {
        if before == Some(after) {
            self.unchanged += 1;
        } else if let Err(refusal) = check() {
            let line = place.line_of(refusal.field.as_deref());
            self.faults.push((line, format!("{subject}: {refusal}")));
        } else {
            let changes =
                difference::between(&json!(before.unwrap_or(&T::default())), &json!(after));
            self.steps.push(Step { subject, is_new: before.is_none(), changes, line: place.line });
        }
    }
}

/// Reads no more definitions than the checks need.
fn what_matters_to(manifest: &Manifest, client: &Client) -> Result<Snapshot> {
    let mut current = Snapshot::load(client, client.grant()?)?;
    let own = current.grant.account.clone();
    let owners = manifest.definitions.keys().flat_map(|(owner, _)| owner.lineage());
    let owners: BTreeSet<_> = owners.chain([own.as_str()]).collect();
    current.load_definitions(client, |path| owners.contains(path.as_str()))?;
    // A new name must not be in use anywhere below its owner either.
    let new = manifest.definitions.keys().filter(|key| !current.definitions.contains_key(key));
    let gaining: BTreeSet<_> = new.map(|(owner, _)| owner.as_str()).collect();
    current.load_definitions(client, |path| {
        !owners.contains(path.as_str()) && path.lineage().any(|step| gaining.contains(step))
    })?;
    Ok(current)
}

/// A pause is an operator's, and what a tenant may run is root's: a file that is silent keeps them.
fn keep_what_is_not_named(current: &Snapshot, manifest: &mut Manifest) {
    for (path, entry) in &mut manifest.accounts {
        let Some(before) = current.accounts.get(path) else { continue };
        if !entry.place.names("paused") {
            entry.settings.paused = before.paused;
        }
        if !entry.place.names("allowed_task_definitions") && !current.grant.account.is_root() {
            entry.settings.allowed_task_definitions = before.allowed_task_definitions.clone();
        }
    }
    for (key, entry) in &mut manifest.definitions {
        if let Some(before) = current.definitions.get(key).filter(|_| !entry.place.names("paused"))
        {
            entry.settings.paused = before.paused;
        }
    }
}

/// What each entry is checked against: the file's definitions in place, and its new accounts blank.
/// So an entry may rely on any other, wherever that stands in the file.
fn staged(current: &Snapshot, manifest: &Manifest) -> Config {
    let mut staged = current.clone();
    for path in manifest.accounts.keys() {
        staged.accounts.entry(path.clone()).or_default();
    }
    for (key, entry) in &manifest.definitions {
        staged.definitions.insert(key.clone(), entry.settings.clone());
    }
    staged.config()
}

/// The top account's definitions, which limits may name; then the accounts, parents first; then
/// their definitions. Each definition follows those that it starts.
fn turn(subject: &Subject, staged: &Config, top: &AccountPath) -> (u8, usize) {
    match subject {
        Subject::Account(path) => (1, path.depth()),
        Subject::Definition(owner, name) => {
            let height = staged.definition(owner, name).map_or(0, |record| record.height);
            (if owner == top { 0 } else { 2 }, height.unsigned_abs() as usize)
        }
    }
}
