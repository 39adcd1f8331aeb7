//! Running a failed or cancelled workflow again, as a new one.

use weir_core::access::Role;
use weir_core::view::WorkflowView;
use weir_core::{Refusal, WorkflowId};
use weir_store::Payload;

use crate::{Engine, Principal, Result, Saved};

impl Engine {
    pub async fn retry(&self, by: &Principal, id: WorkflowId) -> Result<Saved<WorkflowView>> {
        by.caller.grant()?;
        let old = self.workflow_for(by, id, Role::Submitter).await?;
        WorkflowView::from(old.clone()).check_retryable()?;
        if !old.has_its_account(&by.config) {
            return Err(
                Refusal::not_found("account", format_args!("{}, as it was", old.account)).into()
            );
        }
        let input = self.store.payload(&old, Payload::Input).await?;
        self.submit_one(by, old.resubmission(input), Some(id)).await
    }
}
