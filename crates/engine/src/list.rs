//! Listing workflows, and the paging that all lists share.

use serde::Deserialize;
use strum::VariantArray;
use utoipa::IntoParams;
use weir_core::access::{Caller, Role};
use weir_core::json::Json;
use weir_core::request::WorkflowQuery;
use weir_core::view::{WorkflowPage, WorkflowView};
use weir_core::workflow::{Status, Workflow};
use weir_core::{AccountPath, Refusal, WorkflowId};
use weir_store::{Listing, Scope};

use crate::{Engine, Principal, Result};

const PAGE_MAX: usize = 1000;
const WORKFLOWS_PER_PAGE: usize = 100;
/// Lambda's reply limit is 6 MB, of JSON that holds this JSON as a string.
const PAGE_BYTES_ENOUGH: usize = 2_500_000;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// By default, 1000.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

impl PageQuery {
    pub(crate) fn limit(&self) -> Result<usize> {
        page_size(self.limit.unwrap_or(PAGE_MAX))
    }
}

fn page_size(limit: usize) -> Result<usize> {
    if (1..=PAGE_MAX).contains(&limit) {
        Ok(limit)
    } else {
        Err(Refusal::invalid("limit", "must be 1 to 1000").into())
    }
}

/// Takes up to `limit` of `items`, and fewer if a reply would not hold them.
pub(crate) fn fill_page<T: serde::Serialize>(
    items: &mut impl Iterator<Item = T>,
    limit: usize,
) -> Vec<T> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    for item in items.take(limit) {
        bytes += Json::of(&item).text().len();
        page.push(item);
        if bytes > PAGE_BYTES_ENOUGH {
            break;
        }
    }
    page
}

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
