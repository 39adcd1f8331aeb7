//! What a workflow runs, and how it is retried.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::parameters::{placeholder, placeholder_inside};
use crate::refusal::{require, require_range};
use crate::{Name, Refusal, overrides};

/// Stands for the stack's own task definition.
pub const DEFAULT_TASK_DEFINITION: &str = "default";
/// Every try is recorded in the workflow's item, which must stay small.
const TRIES_MAX: i64 = 100;
const STARTS_MAX: usize = 100;
const YEAR_SECONDS: i64 = 365 * 24 * 3600;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    /// An ECS family, `family:revision` or ARN; `default` is the stack's own.
    pub task_definition: String,
    /// Gets the overrides, and its exit code is the result. By default the first essential one.
    pub container: Option<String>,
    /// Never passed through a shell. An argument `{{name}}` is replaced by that parameter.
    pub command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    /// CPU units: 1024 is one vCPU.
    pub cpu: Option<i64>,
    /// MiB.
    pub memory: Option<i64>,
    pub disk_gib: Option<i64>,
    pub spot: bool,
    /// Starting or running workflows of this definition; 0 or less is no limit.
    pub limit: i64,
    /// For each attempt, from when it runs; 0 is none.
    pub timeout_seconds: i64,
    /// Tries for the workflow's own failures.
    pub max_attempts: i64,
    /// Further tries when the platform is at fault.
    pub max_interruptions: i64,
    pub retry_delay_seconds: i64,
    /// The definitions that this one's workers may submit as sub-workflows.
    pub starts: Vec<Name>,
    pub max_parallel_children: i64,
    pub paused: bool,
}

impl Default for Definition {
    fn default() -> Self {
        Self {
            task_definition: DEFAULT_TASK_DEFINITION.into(),
            container: None,
            command: None,
            env: BTreeMap::new(),
            cpu: None,
            memory: None,
            disk_gib: None,
            spot: false,
            limit: 0,
            timeout_seconds: 0,
            max_attempts: 1,
            max_interruptions: 3,
            retry_delay_seconds: 10,
            starts: Vec::new(),
            max_parallel_children: 0,
            paused: false,
        }
    }
}

impl Definition {
    /// Checks what can be checked without the rest of the configuration.
    pub fn validate(&self) -> Result<(), Refusal> {
        check_task_definition(&self.task_definition, "task_definition")?;
        let container_named = self.container.as_deref().is_none_or(is_ecs_name);
        require(container_named, "container", "use 1 to 255 letters, digits, _ and -")?;
        self.command.as_deref().map_or(Ok(()), check_command)?;
        self.env.iter().try_for_each(|(name, value)| check_variable(name, value))?;
        self.check_size()?;
        require_range(self.timeout_seconds, "timeout_seconds", 0, YEAR_SECONDS)?;
        require_range(self.max_attempts, "max_attempts", 1, TRIES_MAX)?;
        require_range(self.max_interruptions, "max_interruptions", 0, TRIES_MAX)?;
        require_range(self.retry_delay_seconds, "retry_delay_seconds", 0, YEAR_SECONDS)?;
        require(
            self.starts.len() <= STARTS_MAX,
            "starts",
            format_args!("at most {STARTS_MAX} names"),
        )?;
        overrides::check_room(self)
    }

    /// Checks that there is something to run.
    pub fn check_program(&self, is_local: bool) -> Result<(), Refusal> {
        let cause = "is required in local mode, where there is no image";
        require(!is_local || self.command.is_some(), "command", cause)
    }

    /// Whether the two differ only in what any admin of the owner may change.
    pub(crate) fn runs_the_same_as(&self, other: &Self) -> bool {
        let Self { limit, max_parallel_children, paused, .. } = *other;
        *other == Self { limit, max_parallel_children, paused, ..self.clone() }
    }

    fn check_size(&self) -> Result<(), Refusal> {
        let sizes: Vec<_> = FARGATE_SIZES
            .iter()
            .filter(|size| self.cpu.is_none_or(|cpu| cpu == size.cpu))
            .collect();
        require(!sizes.is_empty(), "cpu", "must be 256, 512, 1024, 2048, 4096, 8192 or 16384")?;
        if let Some(memory) = self.memory {
            let valid = match sizes[..] {
                [size] => size.to_string(),
                _ => "a Fargate memory size in MiB, such as 512, 1024 or 2048".into(),
            };
            require(
                sizes.iter().any(|size| size.offers(memory)),
                "memory",
                format_args!("must be {valid}"),
            )?;
        }
        self.disk_gib.map_or(Ok(()), |disk| require_range(disk, "disk_gib", 21, 200))
    }
}

/// The memory, in GiB, that Fargate offers with a CPU size.
struct FargateSize {
    cpu: i64,
    least: i64,
    most: i64,
    step: i64,
}

const FARGATE_SIZES: [FargateSize; 7] = [
    FargateSize { cpu: 256, least: 1, most: 2, step: 1 },
    FargateSize { cpu: 512, least: 1, most: 4, step: 1 },
    FargateSize { cpu: 1024, least: 2, most: 8, step: 1 },
    FargateSize { cpu: 2048, least: 4, most: 16, step: 1 },
    FargateSize { cpu: 4096, least: 8, most: 30, step: 1 },
    FargateSize { cpu: 8192, least: 16, most: 60, step: 4 },
    FargateSize { cpu: 16384, least: 32, most: 120, step: 8 },
];

impl FargateSize {
    fn offers(&self, mib: i64) -> bool {
        let in_range = (self.least * 1024..=self.most * 1024).contains(&mib);
        (self.cpu, mib) == (256, 512) || in_range && mib % (self.step * 1024) == 0
    }
}

impl std::fmt::Display for FargateSize {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [least, most, step] = [self.least, self.most, self.step].map(|gib| gib * 1024);
        let smallest = if self.offers(512) { "512, or " } else { "" };
        write!(
            formatter,
            "{smallest}{least} to {most} MiB in steps of {step}, with cpu {}",
            self.cpu
        )
    }
}

fn is_ecs_name(text: &str) -> bool {
    (1..=255).contains(&text.len())
        && text.chars().all(|each| each.is_ascii_alphanumeric() || "_-".contains(each))
}

pub(crate) fn check_task_definition(text: &str, field: &str) -> Result<(), Refusal> {
    let in_arn = text.split_once(":task-definition/").filter(|(scope, _)| {
        scope.starts_with("arn:") && scope.len() < 100 && scope.split(':').all(is_ecs_name)
    });
    let reference = in_arn.map_or(text, |(_, reference)| reference);
    let (family, revision) = reference.split_once(':').unwrap_or((reference, "1"));
    let valid = is_ecs_name(family) && is_ecs_name(revision) && revision.parse::<u32>().is_ok();
    require(valid, field, format_args!("{text:?} is not an ECS family, family:revision or ARN"))
}

fn check_command(command: &[String]) -> Result<(), Refusal> {
    require(
        command.first().is_some_and(|program| !program.is_empty()),
        "command",
        "must name a program",
    )?;
    for (index, argument) in command.iter().enumerate() {
        let field = format!("command[{index}]");
        require(!argument.contains('\0'), &field, "holds a NUL character")?;
        if let Some(name) = placeholder_inside(argument) {
            require(index > 0, &field, "the program cannot come from a parameter")?;
            let variable = crate::parameters::variable(name);
            let cause = format_args!(
                "{{{{{name}}}}} must be a whole argument; a script can read ${variable}"
            );
            require(placeholder(argument).is_some(), &field, cause)?;
        }
    }
    Ok(())
}

fn check_variable(name: &str, value: &str) -> Result<(), Refusal> {
    let field = format!("env.{name}");
    let well_formed = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|each| each.is_ascii_alphanumeric() || "_.-".contains(each));
    require(
        well_formed,
        &field,
        "a name is letters, digits, _, . and -, and does not start with a digit",
    )?;
    require(
        !name.to_ascii_uppercase().starts_with("WEIR_"),
        &field,
        "names that start with WEIR_ are weir's",
    )?;
    require(!value.contains('\0'), &field, "holds a NUL character")
}
