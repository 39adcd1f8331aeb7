//! Reading and editing definitions.

use weir_core::access::Role;
use weir_core::config::Config;
use weir_core::definition::Definition;
use weir_core::view::{DefinitionPage, DefinitionView};
use weir_core::{AccountPath, Name};

use crate::configuration::Edited;
use crate::paging::fill_page;
use crate::{Edit, Engine, PageQuery, Principal, Result, Saved};

impl Engine {
    /// The account's own definition of this name, or the one that it inherits.
    pub fn definition(
        &self,
        by: &Principal,
        account: &AccountPath,
        name: &Name,
    ) -> Result<DefinitionView> {
        by.caller.grant()?.authorize(&by.config, account, Role::Viewer)?;
        Ok(by.config.existing_definition(account, name)?.into())
    }

    /// Own and inherited, by name.
    pub fn definitions(
        &self,
        by: &Principal,
        account: &AccountPath,
        query: &PageQuery,
    ) -> Result<DefinitionPage> {
        by.caller.grant()?.authorize(&by.config, account, Role::Viewer)?;
        let seal = by.cursor_seal(("definitions", account));
        let first = seal.position::<Name>(query.cursor.as_deref())?;
        let usable = by.config.definitions().filter(|record| record.owner.contains(account));
        let mut views =
            usable.filter(|record| Some(&record.name) >= first.as_ref()).map(DefinitionView::from);
        let definitions = fill_page(&mut views, query.limit()?);
        Ok(DefinitionPage { definitions, next: views.next().map(|next| seal.cursor(&next.name)) })
    }

    pub async fn save_definition(
        &self,
        by: &Principal,
        owner: &AccountPath,
        name: &Name,
        edit: &Edit,
    ) -> Result<Saved<DefinitionView>> {
        let grant = by.caller.grant()?;
        let decide = |config: &Config| {
            grant.authorize(config, owner, Role::Admin)?;
            let current = match edit {
                Edit::Replace(_) => None,
                Edit::Patch(_) => {
                    Some(config.own_definition(grant, owner, name)?.settings.as_ref())
                }
            };
            let settings: Definition = edit.apply(current, |fields| {
                fields.retain(|name, _| !matches!(name.as_str(), "name" | "account"))
            })?;
            let has_program = settings.check_program(self.settings.is_local);
            let change = config.put_definition(grant, owner, name, settings)?;
            Ok(has_program.map(|()| change)?)
        };
        let Edited { before, after } = self.edit_config(by, decide).await?;
        Ok(Saved {
            value: after.existing_definition(owner, name)?.into(),
            created: before.definition(owner, name).is_none(),
        })
    }

    pub async fn delete_definition(
        &self,
        by: &Principal,
        owner: &AccountPath,
        name: &Name,
    ) -> Result<()> {
        let grant = by.caller.grant()?;
        by.config.delete_definition(grant, owner, name)?;
        self.require_unused(format!("definition {name}"), |account, used| {
            used == name && owner.contains(account)
        })
        .await?;
        self.edit_config(by, |config| Ok(config.delete_definition(grant, owner, name)?))
            .await
            .map(drop)
    }
}
