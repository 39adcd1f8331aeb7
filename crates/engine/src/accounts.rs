//! Reading and editing accounts.

use serde_json::{Map, Value};
use weir_core::access::{Grant, Role};
use weir_core::account::Account;
use weir_core::config::Config;
use weir_core::view::{AccountPage, AccountView};
use weir_core::{AccountPath, Refusal};

use crate::configuration::Edited;
use crate::paging::fill_page;
use crate::{Edit, Engine, PageQuery, Principal, Result, Saved};

impl Engine {
    pub async fn account(&self, by: &Principal, path: &AccountPath) -> Result<AccountView> {
        by.caller.grant()?.authorize(&by.config, path, Role::Viewer)?;
        self.view_account(&by.config, path).await
    }

    /// The key's subtree, each account just before those below it.
    pub async fn accounts(&self, by: &Principal, query: &PageQuery) -> Result<AccountPage> {
        let (top, limit, seal) =
            (&by.caller.grant()?.account, query.limit()?, by.cursor_seal("accounts"));
        let first = seal.position::<AccountPath>(query.cursor.as_deref())?;
        let is_listed = |path| {
            top.contains(path) && first.as_ref().is_none_or(|first| first.tree_order(path).is_le())
        };
        let mut listed: Vec<_> = by.config.accounts().filter(|(path, _)| is_listed(path)).collect();
        listed.sort_by(|(one, _), (other, _)| one.tree_order(other));

        let scene = self.summary().await?;
        let overview = scene.overview();
        let mut views = listed.into_iter().map(|(path, record)| overview.account(path, record));
        Ok(AccountPage {
            accounts: fill_page(&mut views, limit),
            next: views.next().map(|next| seal.cursor(&next.path)),
        })
    }

    pub async fn save_account(
        &self,
        by: &Principal,
        path: &AccountPath,
        edit: &Edit,
    ) -> Result<Saved<AccountView>> {
        let grant = by.caller.grant()?;
        let decide = |config: &Config| {
            if let Edit::Patch(_) = edit {
                grant.authorize(config, path, Role::Admin)?;
            }
            config.authorize_account_edit(grant, path)?;
            let current = config.account(path.as_str()).map(|record| &record.settings);
            let settings = edit.apply(current, |fields| prepare(fields, grant, current))?;
            Ok(config.put_account(grant, path, settings)?)
        };
        let Edited { before, after } = self.edit_config(by, decide).await?;
        Ok(Saved {
            value: self.view_account(&after, path).await?,
            created: before.account(path.as_str()).is_none(),
        })
    }

    pub async fn delete_account(&self, by: &Principal, path: &AccountPath) -> Result<()> {
        let grant = by.caller.grant()?;
        by.config.delete_account(grant, path)?;
        self.require_unused(format!("account {path}"), |account, _| path.contains(account)).await?;
        self.edit_config(by, |config| Ok(config.delete_account(grant, path)?)).await.map(drop)
    }

    async fn view_account(&self, config: &Config, path: &AccountPath) -> Result<AccountView> {
        let record =
            config.account(path.as_str()).ok_or_else(|| Refusal::not_found("account", path))?;
        Ok(self.summary().await?.overview().account(path, record))
    }
}

fn prepare(fields: &mut Map<String, Value>, grant: &Grant, current: Option<&Account>) {
    fields.retain(|name, _| !matches!(name.as_str(), "path" | "usage"));
    // Names are folded before the merge, or a patch could not remove one that it spells otherwise.
    if let Some(Value::Object(limits)) =
        fields.get_mut("limits").and_then(|limits| limits.get_mut("system_workflows"))
    {
        *limits = std::mem::take(limits)
            .into_iter()
            .map(|(name, limit)| (name.to_ascii_lowercase(), limit))
            .collect();
    }
    // Leaving out what one may not set is no attempt to clear it.
    if let Some(current) = current.filter(|_| !grant.account.is_root()) {
        fields
            .entry("allowed_task_definitions")
            .or_insert_with(|| current.allowed_task_definitions.clone().into());
    }
}
