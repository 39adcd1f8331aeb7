//! The account tree and the definitions, as of one revision.
//!
//! Each edit is one numbered [`Entry`], which replaces the earlier entry on the same subject. So a
//! reader catches up by reading only what is newer than its copy, and a plan can state what it
//! relied on as a few revisions that must still exist.

mod edit;
mod heights;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::account::Account;
use crate::definition::Definition;
use crate::{AccountPath, Name, Refusal, bound, ledger};
pub(crate) use heights::HEIGHT_MAX;

/// What the deployment sets. It is stored, so that a commit can depend on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub max_workers: i64,
    pub max_active: i64,
    /// Signs workers' tokens and cursors. Made once; empty before that.
    pub signing_key: String,
}

/// The new state of one subject; `None` removes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Root { settings: Account, deployment: Deployment },
    Account { path: AccountPath, created: u64, settings: Option<Account> },
    Definition { owner: AccountPath, name: Name, settings: Option<Box<Definition>> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub revision: u64,
    pub change: Change,
}

/// An account, or a definition that it owns.
type Subject = (AccountPath, Option<Name>);

impl Change {
    fn subject(&self) -> Subject {
        match self {
            Self::Root { .. } => (AccountPath::root(), None),
            Self::Account { path, .. } => (path.clone(), None),
            Self::Definition { owner, name, .. } => (owner.clone(), Some(name.clone())),
        }
    }
}

#[derive(Debug, Default)]
pub struct AccountRecord {
    pub settings: Account,
    /// The revision that made it. Whatever is older belonged to an earlier account of this path.
    pub created: u64,
    pub revision: u64,
}

#[derive(Clone, Debug)]
pub struct DefinitionRecord {
    pub owner: AccountPath,
    pub name: Name,
    pub settings: Arc<Definition>,
    /// 0 without `starts`, else one more than the highest that it starts.
    pub height: i32,
    pub revision: u64,
}

#[derive(Clone, Debug)]
pub struct Config {
    revision: u64,
    checksum: u64,
    /// The latest entry of each subject, removals included.
    revisions: BTreeMap<Subject, u64>,
    deployment: Deployment,
    accounts: BTreeMap<AccountPath, Arc<AccountRecord>>,
    definitions: BTreeMap<Name, BTreeMap<AccountPath, DefinitionRecord>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            revision: 0,
            checksum: 0,
            revisions: BTreeMap::new(),
            deployment: Deployment::default(),
            accounts: BTreeMap::from([(AccountPath::root(), Arc::default())]),
            definitions: BTreeMap::new(),
        }
    }
}

impl Config {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Covers which entries are current, so that a read that missed one can be told.
    pub fn checksum(&self) -> u64 {
        self.checksum
    }

    pub fn deployment(&self) -> &Deployment {
        &self.deployment
    }

    pub fn account(&self, path: &str) -> Option<&AccountRecord> {
        self.accounts.get(path).map(Arc::as_ref)
    }

    pub fn accounts(&self) -> impl Iterator<Item = (&AccountPath, &AccountRecord)> {
        self.accounts.iter().map(|(path, record)| (path, record.as_ref()))
    }

    /// The accounts from root down to `path`.
    pub fn lineage<'a>(
        &'a self,
        path: &'a AccountPath,
    ) -> impl Iterator<Item = (&'a str, &'a AccountRecord)> + Clone {
        path.lineage().filter_map(|step| Some((step, self.account(step)?)))
    }

    pub fn has_sub_accounts(&self, path: &AccountPath) -> bool {
        if path.is_root() {
            return self.accounts.len() > 1;
        }
        let prefix = format!("{path}.");
        let mut following =
            self.accounts.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        following.next().is_some_and(|(next, _)| path.contains(next))
    }

    /// Whether something made in `account` at `revision` is inside today's `scope`.
    pub fn covers(&self, scope: &AccountPath, account: &AccountPath, revision: u64) -> bool {
        scope.contains(account)
            && self.account(scope.as_str()).is_some_and(|scope| scope.created <= revision)
    }

    /// The definition that `name` means in `account`: its own or an inherited one.
    pub fn definition(&self, account: &AccountPath, name: &Name) -> Option<&DefinitionRecord> {
        let owners = self.definitions.get(name)?;
        account.lineage().find_map(|step| owners.get(step))
    }

    pub fn existing_definition(
        &self,
        account: &AccountPath,
        name: &Name,
    ) -> Result<&DefinitionRecord, Refusal> {
        let missing =
            || Refusal::not_found("definition", format_args!("{name}, in account {account}"));
        self.definition(account, name).ok_or_else(missing)
    }

    /// All definitions, by name and then owner.
    pub fn definitions(&self) -> impl Iterator<Item = &DefinitionRecord> {
        self.definitions.values().flat_map(BTreeMap::values)
    }

    /// The bound on unended top-level workflows in a subtree. Root's is also the deployment's.
    pub fn ceiling(&self, account: &AccountPath) -> Option<u64> {
        let own = self
            .account(account.as_str())
            .and_then(|record| bound(record.settings.limits.max_active));
        own.into_iter().chain(bound(self.deployment.max_active).filter(|_| account.is_root())).min()
    }

    /// The revision of the entry that `change` replaces.
    pub fn superseded_by(&self, change: &Change) -> Option<u64> {
        self.revisions.get(&change.subject()).copied()
    }

    /// `change` as the next entry.
    pub fn next_entry(&self, change: Change) -> Entry {
        Entry { revision: self.revision + 1, change }
    }

    /// This configuration after newer `entries`, in the order of their revisions.
    pub fn with(&self, entries: impl IntoIterator<Item = Entry>) -> Self {
        let mut next = self.clone();
        entries.into_iter().for_each(|entry| next.apply(entry));
        let Self { accounts, definitions, .. } = &mut next;
        definitions.retain(|_, owners| {
            owners.retain(|owner, record| {
                accounts.get(owner).is_some_and(|owner| owner.created <= record.revision)
            });
            !owners.is_empty()
        });
        next.measure_heights();
        next
    }

    fn apply(&mut self, Entry { revision, change }: Entry) {
        let superseded = self.revisions.insert(change.subject(), revision);
        self.checksum ^= ledger::scatter(revision) ^ superseded.map_or(0, ledger::scatter);
        self.revision = revision;
        let record = |settings, created| Arc::new(AccountRecord { settings, created, revision });
        match change {
            Change::Root { settings, deployment } => {
                self.deployment = deployment;
                self.accounts.insert(AccountPath::root(), record(settings, 0));
            }
            Change::Account { path, created, settings: Some(settings) } => {
                self.accounts.insert(path, record(settings, created));
            }
            Change::Account { path, settings: None, .. } => {
                self.accounts.remove(&path);
            }
            Change::Definition { owner, name, settings } => {
                let owners = self.definitions.entry(name.clone()).or_default();
                owners.remove(&owner);
                owners.extend(settings.map(|settings| {
                    (
                        owner.clone(),
                        DefinitionRecord {
                            owner,
                            name,
                            settings: settings.into(),
                            height: 0,
                            revision,
                        },
                    )
                }));
            }
        }
    }
}
