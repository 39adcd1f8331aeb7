//! Which edits are allowed, and the change that each makes.

use super::heights::HEIGHT_MAX;
use super::{Change, Config, DefinitionRecord, Deployment};
use crate::access::{Grant, Role};
use crate::account::Account;
use crate::definition::Definition;
use crate::refusal::require;
use crate::{AccountPath, Name, Refusal};

/// Every function keeps the whole configuration in memory.
const PER_STACK_MAX: usize = 20_000;
/// Of each kind, so that no tenant's own admins use up the stack.
const PER_TENANT_MAX: usize = 5_000;

impl Config {
    pub fn deploy(&self, deployment: Deployment) -> Change {
        Change::Root { settings: self.accounts[&AccountPath::root()].settings.clone(), deployment }
    }

    /// Checks that `grant` may make or change the account at `path`.
    pub fn authorize_account_edit(&self, grant: &Grant, path: &AccountPath) -> Result<(), Refusal> {
        match path.parent().filter(|_| grant.account != *path) {
            Some(_) if !grant.account.contains(path) => Err(Refusal::not_found("account", path)),
            Some(parent) => grant.authorize(self, &parent, Role::Admin),
            None => grant.authorize(self, path, Role::Admin),
        }?;
        if !grant.may_edit_account(path) {
            return Err(Refusal::forbidden(format!(
                "only an admin above {path} can change or delete it"
            )));
        }
        Ok(())
    }

    pub fn put_account(
        &self,
        grant: &Grant,
        path: &AccountPath,
        settings: Account,
    ) -> Result<Change, Refusal> {
        self.authorize_account_edit(grant, path)?;
        settings.validate()?;
        let (existing, blank) = (self.account(path.as_str()), Account::default());
        let before = existing.map_or(&blank, |record| &record.settings);
        if !grant.account.is_root()
            && settings.allowed_task_definitions != before.allowed_task_definitions
        {
            return Err(Refusal::forbidden("only root's admins set allowed_task_definitions"));
        }
        // A limit may outlive its definition, and must not then block every other edit.
        for name in settings.limits.system_workflows.keys() {
            let known = before.limits.system_workflows.contains_key(name)
                || self.definition(&AccountPath::root(), name).is_some();
            require(
                known,
                &format!("limits.system_workflows.{name}"),
                "root has no definition of this name",
            )?;
        }
        if existing.is_none() {
            check_room_for_one_more("accounts", self.accounts.keys(), grant)?;
        }
        if path.is_root() {
            return Ok(Change::Root { settings, deployment: self.deployment.clone() });
        }
        let created = existing.map_or(self.revision + 1, |record| record.created);
        Ok(Change::Account { path: path.clone(), created, settings: Some(settings) })
    }

    /// The caller checks that no unended workflow is in the account.
    pub fn delete_account(&self, grant: &Grant, path: &AccountPath) -> Result<Change, Refusal> {
        grant.authorize(self, path, Role::Admin)?;
        self.authorize_account_edit(grant, path)?;
        if path.is_root() {
            return Err(Refusal::conflict("root always exists"));
        }
        if self.has_sub_accounts(path) {
            return Err(Refusal::conflict(format!("{path} has sub-accounts; delete them first")));
        }
        Ok(Change::Account { path: path.clone(), created: 0, settings: None })
    }

    /// The definition to change or delete, which is done through its owner's path only.
    pub fn own_definition(
        &self,
        grant: &Grant,
        owner: &AccountPath,
        name: &Name,
    ) -> Result<&DefinitionRecord, Refusal> {
        grant.authorize(self, owner, Role::Admin)?;
        let record = self.existing_definition(owner, name)?;
        if record.owner != *owner {
            return Err(Refusal::forbidden(format!(
                "{name} is inherited; an admin of {} changes it there",
                record.owner
            )));
        }
        Ok(record)
    }

    pub fn put_definition(
        &self,
        grant: &Grant,
        owner: &AccountPath,
        name: &Name,
        settings: Definition,
    ) -> Result<Change, Refusal> {
        grant.authorize(self, owner, Role::Admin)?;
        settings.validate()?;
        let mut owners = self.definitions.get(name).into_iter().flat_map(|owners| owners.keys());
        if let Some(other) =
            owners.find(|other| *other != owner && (other.contains(owner) || owner.contains(other)))
        {
            return Err(Refusal::conflict(format!(
                "{other} already has a definition {name}; no name is shadowed"
            )));
        }
        let existing = self.definition(owner, name);
        let runs_the_same =
            existing.is_some_and(|record| record.settings.runs_the_same_as(&settings));
        if !runs_the_same && !self.may_run(grant, &settings.task_definition) {
            return Err(Refusal::forbidden(format!(
                "task_definition {} is not in allowed_task_definitions of {}; without that, only limit, \
                 max_parallel_children and paused can change",
                settings.task_definition, grant.account
            )));
        }
        if existing.is_none() {
            let owners = self.definitions().map(|record| &record.owner);
            check_room_for_one_more("definitions", owners, grant)?;
        }
        let unknown = settings
            .starts
            .iter()
            .find(|child| *child != name && self.definition(owner, child).is_none());
        if let Some(child) = unknown {
            return Err(Refusal::invalid(
                "starts",
                format_args!("{child} is not a definition of {owner} or above"),
            ));
        }
        let starts_others = !settings.starts.is_empty();
        let change = Change::Definition {
            owner: owner.clone(),
            name: name.clone(),
            settings: Some(settings.into()),
        };
        if starts_others {
            self.with([self.next_entry(change.clone())]).check_heights(owner, name)?;
        }
        Ok(change)
    }

    /// The caller checks that no unended workflow uses the definition.
    pub fn delete_definition(
        &self,
        grant: &Grant,
        owner: &AccountPath,
        name: &Name,
    ) -> Result<Change, Refusal> {
        self.own_definition(grant, owner, name)?;
        let starts_it = |other: &&DefinitionRecord| {
            owner.contains(&other.owner) && other.settings.starts.contains(name)
        };
        if let Some(parent) = self.definitions().find(starts_it) {
            return Err(Refusal::conflict(format!(
                "{name} is in the starts of {}/{}",
                parent.owner, parent.name
            )));
        }
        Ok(Change::Definition { owner: owner.clone(), name: name.clone(), settings: None })
    }

    /// Whether `grant` may choose `task_definition`, and with it code and an IAM role.
    pub fn may_run(&self, grant: &Grant, task_definition: &str) -> bool {
        grant.account.is_root()
            || self
                .lineage(&grant.account)
                .any(|(_, record)| record.settings.allows(task_definition))
    }

    fn check_heights(&self, owner: &AccountPath, name: &Name) -> Result<(), Refusal> {
        let edited = self.existing_definition(owner, name)?;
        let too_high = [edited]
            .into_iter()
            .chain(self.definitions())
            .find(|record| record.height > HEIGHT_MAX);
        too_high.map_or(Ok(()), |top| Err(Refusal::invalid("starts", self.describe_chain(top))))
    }
}

/// `owners` has an account for each one of this `kind` that there is.
fn check_room_for_one_more<'a>(
    kind: &str,
    owners: impl Iterator<Item = &'a AccountPath>,
    grant: &Grant,
) -> Result<(), Refusal> {
    let (tenant, mut in_stack, mut in_tenant) = (grant.account.tenant(), 0, 0);
    for owner in owners {
        in_stack += 1;
        in_tenant += usize::from(owner.tenant() == tenant);
    }
    if in_stack >= PER_STACK_MAX {
        return Err(Refusal::conflict(format!("a stack holds at most {PER_STACK_MAX} {kind}")));
    }
    if in_tenant >= PER_TENANT_MAX && !grant.account.is_root() {
        return Err(Refusal::conflict(format!(
            "{tenant} has {PER_TENANT_MAX} {kind}; only root's admins can give it more"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Entry;

    #[test]
    fn a_tenants_admin_cannot_use_up_the_stacks_accounts() {
        let path = |text: &str| text.parse::<AccountPath>().unwrap();
        let paths = (1..PER_TENANT_MAX).map(|n| format!("acme.{n}"));
        let paths = ["acme".to_owned(), "globex".to_owned()].into_iter().chain(paths);
        let config = Config::default().with(paths.zip(1..).map(|(text, revision)| {
            let settings = Some(Account::default());
            Entry { revision, change: Change::Account { path: path(&text), created: 0, settings } }
        }));
        let put = |admin_of, text| {
            let grant = Grant { account: path(admin_of), role: Role::Admin };
            config
                .put_account(&grant, &path(text), Account::default())
                .map_or_else(|refusal| refusal.status, |_| 200)
        };
        assert_eq!([put("acme", "acme.new"), put("acme.1", "acme.1.new")], [409; 2]);
        assert_eq!(
            [put("acme", "acme.1"), put("root", "acme.new"), put("globex", "globex.new")],
            [200; 3]
        );
    }
}
