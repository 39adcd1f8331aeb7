//! Accounts, definitions and keys.

use std::fmt;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Method, StatusCode};
use weir_core::access::Grant;
use weir_core::view::{
    AccountPage, AccountView, DefinitionPage, DefinitionView, FleetStatus, Health, KeyPage,
    KeyRequest, KeyView,
};
use weir_core::{AccountPath, Name};

use super::Client;

/// A thing that has settings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Account(AccountPath),
    Definition(AccountPath, Name),
}

impl Subject {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Account(_) => "account",
            Self::Definition(..) => "definition",
        }
    }

    /// As a file or a command line names it.
    pub fn name(&self) -> String {
        match self {
            Self::Account(path) => path.to_string(),
            Self::Definition(owner, name) if owner.is_root() => name.to_string(),
            Self::Definition(owner, name) => format!("{owner}/{name}"),
        }
    }

    fn route(&self) -> String {
        match self {
            Self::Account(path) => format!("accounts/{path}"),
            Self::Definition(owner, name) => format!("accounts/{owner}/definitions/{name}"),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.name())
    }
}

impl Client {
    pub fn health(&self) -> Result<Health> {
        self.get("health")
    }

    /// The key's account and role.
    pub fn grant(&self) -> Result<Grant> {
        self.get("me")
    }

    pub fn account_or_own(&self, account: Option<AccountPath>) -> Result<AccountPath> {
        account.map_or_else(|| Ok(self.grant()?.account), Ok)
    }

    /// For root's keys only.
    pub fn fleet_status(&self) -> Result<FleetStatus> {
        self.get("status")
    }

    /// The key's subtree, each account just before its own.
    pub fn accounts(&self) -> Result<Vec<AccountView>> {
        self.get_all("accounts", |page: AccountPage| (page.accounts, page.next))
    }

    /// Those that `account` owns or inherits.
    pub fn definitions(&self, account: &AccountPath) -> Result<Vec<DefinitionView>> {
        let route = format!("accounts/{account}/definitions");
        self.get_all(&route, |page: DefinitionPage| (page.definitions, page.next))
    }

    pub fn read<T: DeserializeOwned>(&self, subject: &Subject) -> Result<T> {
        self.get(&subject.route())
    }

    pub fn put(&self, subject: &Subject, settings: &Value) -> Result<Value> {
        self.send(Method::PUT, &subject.route(), settings)?.json()
    }

    pub fn patch(&self, subject: &Subject, merge_patch: &Value) -> Result<Value> {
        self.send(Method::PATCH, &subject.route(), merge_patch)?.json()
    }

    pub fn delete(&self, subject: &Subject) -> Result<()> {
        self.delete_route(&subject.route())
    }

    pub fn keys(&self, account: &AccountPath) -> Result<Vec<KeyView>> {
        self.get_all(&format!("accounts/{account}/keys"), |page: KeyPage| (page.keys, page.next))
    }

    /// Sent once only: a second send would leave a key behind whose secret nobody saw.
    pub fn create_key(&self, account: &AccountPath, request: &KeyRequest) -> Result<KeyView> {
        let (route, body) = (format!("accounts/{account}/keys"), serde_json::to_vec(request)?);
        let reply = self.0.send_once(&Method::POST, &route, Some(&body));
        reply.context("see with `weir key list` whether the key was made")?.json()
    }

    /// `id` is part of the route, so the caller has checked its characters.
    pub fn revoke_key(&self, account: &AccountPath, id: &str) -> Result<()> {
        self.delete_route(&format!("accounts/{account}/keys/{id}"))
    }

    fn delete_route(&self, route: &str) -> Result<()> {
        let reply = self.0.send(Method::DELETE, route, None)?;
        let went_unseen = reply.was_resent && reply.status == StatusCode::NOT_FOUND;
        if went_unseen { Ok(()) } else { reply.accepted().map(drop) }
    }
}
