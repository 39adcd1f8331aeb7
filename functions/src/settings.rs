//! The environment variables that `template.yaml` gives every function.

use std::fmt::Display;
use std::str::FromStr;

use weir_engine::{FleetSettings, Settings};

/// Reads the settings, and the stack's name, from what `lookup` gives for each variable.
pub fn read_settings(
    lookup: impl Fn(&str) -> Option<String>,
) -> Result<(Settings, String), String> {
    let env = Environment(lookup);
    let settings = Settings {
        table: env.get("WEIR_TABLE")?,
        bus: env.get("WEIR_BUS")?,
        timer_queue_url: env.get("WEIR_TIMER_QUEUE_URL")?,
        root_key_secret: env.get("WEIR_ROOT_KEY_SECRET")?,
        url: env.get("WEIR_URL")?,
        max_workers: env.get("ECS_MAX_WORKERS")?,
        max_active: env.get("WORKFLOW_MAX_ACTIVE")?,
        retention_days: env.get("RETENTION_DAYS")?,
        launch_rate: env.get("ECS_LAUNCH_RATE")?,
        is_local: false,
        fleet: FleetSettings {
            stack_id: env.get("WEIR_STACK_ID")?,
            cluster: env.get("ECS_CLUSTER")?,
            subnets: env.list("ECS_SUBNETS")?,
            security_groups: env.list("ECS_SECURITY_GROUPS")?,
            assign_public_ip: env.get("ECS_ASSIGN_PUBLIC_IP")?,
            default_task_definition: env.get("ECS_TASK_DEFINITION")?,
        },
    };
    Ok((settings, env.get("WEIR_STACK_NAME")?))
}

struct Environment<F>(F);

impl<F: Fn(&str) -> Option<String>> Environment<F> {
    fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, String> {
        let text = self.0(name).ok_or_else(|| format!("{name} is not set"))?;
        text.parse().map_err(|cause| format!("{name} cannot be {text:?}: {cause}"))
    }

    fn list(&self, name: &str) -> Result<Vec<String>, String> {
        Ok(self.get::<String>(name)?.split_terminator(',').map(str::to_owned).collect())
    }
}
