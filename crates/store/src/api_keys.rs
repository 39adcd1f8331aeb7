//! API keys. A key's id starts with a digest of its account, so one item serves lookup and listing.

use serde::{Deserialize, Serialize};
use weir_core::access::Grant;
use weir_core::{AccountPath, Time};

use crate::action::Action;
use crate::item::{Attributes, doc};
use crate::layout::{self, KEY_PREFIX_CHARS, Key};
use crate::{Consistency, Result, Store, digest};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApiKey {
    pub id: String,
    pub grant: Grant,
    /// The revision that made its account. An account made again has another, and none of its keys.
    pub account_created: u64,
    pub name: String,
    pub secret_digest: String,
    pub created_at: Time,
}

impl ApiKey {
    /// What the ids of an account's keys start with.
    pub fn id_prefix(account: &AccountPath, account_created: u64) -> String {
        digest(&format!("{account} {account_created}"))[..KEY_PREFIX_CHARS].to_owned()
    }
}

impl Store {
    pub async fn api_key(&self, id: &str) -> Result<Option<ApiKey>> {
        let is_an_id = (KEY_PREFIX_CHARS..64).contains(&id.len());
        let item = if is_an_id { self.get(Key::api_key(id)).await? } else { None };
        item.map(|item| item.doc()).transpose()
    }

    /// The keys whose ids start with `prefix`, by id.
    pub async fn api_keys(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ApiKey>> {
        let items =
            self.range(&layout::api_keys(prefix), after, limit, Consistency::Strong).await?;
        items.iter().map(Attributes::doc).collect()
    }

    pub async fn put_api_key(&self, key: &ApiKey) -> Result<()> {
        self.write(|| vec![Action::put(Key::api_key(&key.id)).with("doc", doc(key))])
            .await
            .map(drop)
    }

    pub async fn delete_api_key(&self, id: &str) -> Result<()> {
        self.delete(Key::api_key(id)).await
    }
}
