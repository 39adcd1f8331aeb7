//! What a parent's end means for its sub-workflows, and theirs for it.

use weir_core::WorkflowId;
use weir_core::workflow::{Status, Workflow};
use weir_store::{Batch, Listing, Retries, Scope};

use crate::{Engine, Result};

impl Engine {
    /// Lets a parent go on if its sub-workflows have all ended, and says whether it did.
    ///
    /// Both the parent's worker and each child call this after their own write, so whichever is
    /// last sees both.
    pub(crate) async fn settle(&self, parent: WorkflowId) -> Result<bool> {
        let mut retries = Retries::default();
        loop {
            let family = self.store.family(parent).await?;
            let before =
                if family.unended == 0 { self.store.workflow(parent).await? } else { None };
            let Some(before) = before.filter(Workflow::needs_settling) else { return Ok(false) };
            let (mut after, mut batch) = (before.clone(), Batch::default());
            after.settle(family, self.moment());
            batch.update(&before, &mut after);
            batch.require_children_ended(parent, family);
            if self.store.commit(&batch).await?.is_done() {
                self.follow_up(&[(before, after)]).await;
                return Ok(true);
            }
            retries.pause().await?;
        }
    }

    /// Cancels up to `most` sub-workflows of a parent that failed or was cancelled.
    ///
    /// The parent's timer stays until its tally shows none left, so a crash, a lagging index or a
    /// child that slipped in only delays the rest. Each child that is a parent gets its own timer.
    pub(crate) async fn cascade(&self, parent: Workflow, most: usize) -> Result<()> {
        let children = Listing {
            scope: Scope::ChildrenOf(parent.id),
            statuses: vec![Status::Pending, Status::Running],
            definition: None,
            ids: WorkflowId::MIN..=WorkflowId::MAX,
        };
        let nominees = self.store.nominate(&children, most).await?;
        let mut wanted: Vec<_> = self.store.workflows(nominees.ids).await?.into_values().collect();
        wanted.retain(|child| child.status.is_wanted());
        if !wanted.is_empty() {
            return self.advance_all(wanted, Workflow::cancel).await.map(drop);
        }
        if self.settle(parent.id).await? {
            return Ok(());
        }
        // Its children are all stopping, or not yet in the index.
        self.advance(parent, Workflow::postpone_cascade).await.map(drop)
    }
}
