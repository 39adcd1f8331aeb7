use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::Args;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use serde_saphyr::DoubleQuoted;
use weir_core::account::Account;
use weir_core::{AccountPath, Name, Refusal};

use super::Context;
use crate::client::Subject;
use crate::manifest::difference;
use crate::snapshot::Snapshot;
use crate::term;

/// Print the accounts and definitions as a file for `weir apply`
#[derive(Args)]
#[command(after_help = "Examples:
  weir export > weir.yaml
  weir export --account acme")]
pub struct Export {
    /// Only this account and those below it
    #[arg(short, long)]
    account: Option<AccountPath>,
}

#[derive(Default, Serialize)]
struct Document {
    accounts: BTreeMap<String, Value>,
    definitions: BTreeMap<String, Value>,
}

impl Export {
    pub fn run(self, Context { client, json }: &Context) -> Result<()> {
        let mut snapshot = Snapshot::load(client, client.grant()?)?;
        let top = self.account.unwrap_or_else(|| snapshot.grant.account.clone());
        ensure!(snapshot.accounts.contains_key(&top), Refusal::not_found("account", &top));
        snapshot.load_definitions(client, |path| top.contains(path))?;
        let mut document = Document::default();
        for (path, mut settings) in snapshot.accounts {
            // A limit may outlive its definition, and no other server would take it then.
            let is_defined = |name: &Name| {
                snapshot.definitions.contains_key(&(AccountPath::root(), name.clone()))
            };
            settings.limits.system_workflows.retain(|name, _| is_defined(name));
            if top.contains(&path) && !(path.is_root() && settings == Account::default()) {
                document.accounts.insert(path.to_string(), without_defaults(&settings));
            }
        }
        for ((owner, name), settings) in snapshot.definitions {
            if top.contains(&owner) {
                let name = Subject::Definition(owner, name).name();
                document.definitions.insert(name, without_defaults(&settings));
            }
        }
        if *json {
            return term::print_json(&document);
        }
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let yaml = serde_saphyr::to_string_with_options(&Quoted(&json!(document)), options)?;
        term::print(term::harmless_quoted(yaml.trim_end_matches('\n')))
    }
}

/// Puts text that could steer a terminal in double quotes, where YAML lets it be escaped.
struct Quoted<'a>(&'a Value);

impl Serialize for Quoted<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if term::harmless(text) != *text => {
                DoubleQuoted(text).serialize(to)
            }
            Value::Array(items) => to.collect_seq(items.iter().map(Quoted)),
            Value::Object(fields) => to.collect_map(fields.iter().map(|(k, v)| (k, Quoted(v)))),
            other => other.serialize(to),
        }
    }
}

fn without_defaults<T: Default + Serialize>(settings: &T) -> Value {
    difference::merge_patch(&difference::between(&json!(T::default()), &json!(settings)))
}
