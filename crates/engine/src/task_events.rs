//! Taking in what ECS says of a task.

use weir_core::Refusal;
use weir_core::task::Task;

use crate::{Engine, Result};

impl Engine {
    /// Handles an `ECS Task State Change`. It may come early, twice or out of order, or be another's.
    pub async fn on_task_event(&self, envelope: &str) -> Result<()> {
        let task: Task = weir_fleet::read_task_event(envelope)
            .map_err(|error| Refusal::invalid("detail", error))?;
        let Some(launch) = self.fleet.launch_of(&task) else { return Ok(()) };
        let Some(workflow) = self.store.workflow(launch.workflow).await? else { return Ok(()) };
        self.advance(workflow, |workflow, moment| workflow.observe(launch, &task, moment))
            .await
            .map(drop)
    }
}
