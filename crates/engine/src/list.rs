//! Listing workflows.

use strum::VariantArray;
use weir_core::access::{Caller, Role};
use weir_core::request::WorkflowQuery;
use weir_core::view::{WorkflowPage, WorkflowView};
use weir_core::workflow::{Status, Workflow};
use weir_core::{AccountPath, Refusal, WorkflowId};
use weir_store::{Listing, Scope};

use crate::paging::{fill_page, page_size};
use crate::{Engine, Principal, Result};

const WORKFLOWS_PER_PAGE: usize = 100;

impl Engine {
    /// Newest first.
    pub async fn list(&self, by: &Principal, query: &WorkflowQuery) -> Result<WorkflowPage> {
        let limit = page_size(query.limit.unwrap_or(WORKFLOWS_PER_PAGE))?;
        let account = query.account.as_ref().unwrap_or(by.caller.account());
        let scope = self.scope(by, account, query.parent).await?;
        let seal = by.cursor_seal((&scope, account, query.status, &query.definition));
        let newest = query.until.map_or(WorkflowId::MAX, WorkflowId::last_at);
        let newest = seal
            .position(query.cursor.as_deref())?
            .map_or(newest, |resume: WorkflowId| resume.min(newest));
        let listing = Listing {
            scope,
            statuses: query.status.map_or(Status::VARIANTS.to_vec(), |status| vec![status]),
            definition: query.definition.clone(),
            ids: query.since.map_or(WorkflowId::MIN, WorkflowId::first_at)..=newest,
        };
        let nominees = self.store.nominate(&listing, limit).await?;

        let now = self.now();
        let is_listed = |workflow: &Workflow| {
            listing.statuses.contains(&workflow.status)
                && by.config.covers(account, &workflow.account, workflow.revision)
                && !workflow.has_expired(now)
        };
        let mut views = self
            .store
            .workflows(nominees.ids)
            .await?
            .into_values()
            .rev()
            .filter(is_listed)
            .map(WorkflowView::from);
        let workflows = fill_page(&mut views, limit);
        let rest = views.next().map(|left_out| left_out.id).or(nominees.rest);
        Ok(WorkflowPage { workflows, next: rest.map(|rest| seal.cursor(&rest)) })
    }

    async fn scope(
        &self,
        by: &Principal,
        account: &AccountPath,
        parent: Option<WorkflowId>,
    ) -> Result<Scope> {
        let parent = match &by.caller {
            Caller::Key(grant) => {
                grant.authorize(&by.config, account, Role::Viewer).map(|()| parent)?
            }
            Caller::Worker(own) if *account != own.account => {
                return Err(Refusal::not_found("account", account).into());
            }
            Caller::Worker(own) => match parent.filter(|parent| *parent != own.id) {
                Some(other) => return Err(Refusal::not_found("workflow", other).into()),
                None => return Ok(Scope::ChildrenOf(own.id)),
            },
        };
        match parent {
            Some(parent) => {
                Ok(Scope::ChildrenOf(self.workflow_for(by, parent, Role::Viewer).await?.id))
            }
            None => Ok(Scope::Subtree(account.clone())),
        }
    }
}
