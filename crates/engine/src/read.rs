//! Reading one workflow.

use std::time::Duration;

use tokio::time::Instant;
use weir_core::access::Role;
use weir_core::plan::Waiting;
use weir_core::request::WAIT_SECONDS_MAX;
use weir_core::view::{Children, WorkflowView};
use weir_core::workflow::Workflow;
use weir_core::{Refusal, WorkflowId};
use weir_store::Payload;

use crate::{Engine, Principal, Result};

const POLL_MIN: Duration = Duration::from_millis(4);
const POLL_MAX: Duration = Duration::from_millis(250);
const POSITION_MAX: usize = 1000;

impl Engine {
    /// The workflow, once it has ended or `wait_seconds` have passed.
    pub async fn get(
        &self,
        by: &Principal,
        id: WorkflowId,
        wait_seconds: f64,
    ) -> Result<WorkflowView> {
        if !(0.0..=WAIT_SECONDS_MAX).contains(&wait_seconds) {
            return Err(Refusal::invalid(
                "wait",
                format_args!("must be 0 to {WAIT_SECONDS_MAX} seconds"),
            )
            .into());
        }
        let (began, wait) = (Instant::now(), Duration::from_secs_f64(wait_seconds));
        let mut workflow = self.workflow_for(by, id, Role::Viewer).await?;
        while let Some(left) = wait
            .checked_sub(began.elapsed())
            .filter(|left| !left.is_zero() && !workflow.status.has_ended())
        {
            tokio::time::sleep((began.elapsed() / 8).clamp(POLL_MIN, POLL_MAX).min(left)).await;
            workflow = self.workflow_for(by, id, Role::Viewer).await?;
        }
        let (view, waiting, children) = futures::try_join!(
            self.view_with_payloads(workflow.clone()),
            self.waiting(&workflow),
            self.children(&workflow)
        )?;
        Ok(WorkflowView { waiting, children, ..view })
    }

    /// The workflow, if `by` may act on it in `role`.
    pub(crate) async fn workflow_for(
        &self,
        by: &Principal,
        id: WorkflowId,
        role: Role,
    ) -> Result<Workflow> {
        let workflow =
            self.store.workflow(id).await?.filter(|workflow| !workflow.has_expired(self.now()));
        let workflow = workflow.ok_or_else(|| Refusal::not_found("workflow", id))?;
        by.caller.authorize(&by.config, &workflow, role)?;
        Ok(workflow)
    }

    pub(crate) async fn view_with_payloads(&self, workflow: Workflow) -> Result<WorkflowView> {
        let payload = |kind| self.store.payload(&workflow, kind);
        let (input, output) =
            futures::try_join!(payload(Payload::Input), payload(Payload::Output))?;
        Ok(WorkflowView::from(workflow).with_payloads(input, output))
    }

    async fn waiting(&self, workflow: &Workflow) -> Result<Option<Waiting>> {
        if workflow.status != weir_core::workflow::Status::Pending {
            return Ok(None);
        }
        // The configuration is read anew, since the request's own may be a long wait old.
        let (config, scene) = futures::try_join!(self.config(), self.summary())?;
        let mut waiting = scene.waiting(&config, workflow, self.now());
        if workflow.is_ready() {
            let own = workflow.lane();
            let others =
                scene.lanes.keys().filter(|lane| lane.shares_line_with(&own) && **lane != own);
            let counts = others
                .chain([&own])
                .map(|lane| self.store.count_ahead(lane, workflow.place(), POSITION_MAX));
            let ahead: usize =
                futures::future::try_join_all(counts.collect::<Vec<_>>()).await?.into_iter().sum();
            waiting.position = (ahead < POSITION_MAX).then_some(ahead + 1);
        }
        Ok(Some(waiting))
    }

    async fn children(&self, parent: &Workflow) -> Result<Option<Children>> {
        if !parent.may_have_children() {
            return Ok(None);
        }
        let (family, scene) = futures::join!(self.store.family(parent.id), self.summary());
        Ok(Some(Children::count(
            family?,
            scene?.ledger.slots().filter(|slot| slot.parent == Some(parent.id)),
        )))
    }
}
