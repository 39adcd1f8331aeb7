//! A simulated AWS account with weir deployed in it.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use weir_core::Time;
use weir_core::workflow::Workflow;
use weir_engine::{FleetSettings, LAUNCH_GRACE, Settings};

use crate::world::{Clock, Coverage, World};
use crate::{Faults, Function};

pub(crate) const TABLE: &str = "weir";
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// How long Fargate takes, in milliseconds, and whether AWS's rate limits apply.
#[derive(Clone, Debug)]
pub struct Timing {
    pub task_start: RangeInclusive<u64>,
    pub task_stop: RangeInclusive<u64>,
    pub has_rate_limits: bool,
}

impl Timing {
    pub const AWS: Self =
        Self { task_start: 20_000..=38_000, task_stop: 24_000..=33_000, has_rate_limits: true };
    /// Tasks that start and stop so soon that their events race with weir's own calls.
    pub const QUICK: Self =
        Self { task_start: 0..=1500, task_stop: 0..=2500, has_rate_limits: false };
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub seed: u64,
    pub max_workers: i64,
    pub max_active: i64,
    pub retention_days: u32,
    pub timing: Timing,
    pub trace: bool,
}

impl Setup {
    pub fn with_cap(max_workers: i64) -> Self {
        Self {
            seed: 1,
            max_workers,
            max_active: 0,
            retention_days: 30,
            timing: Timing::QUICK,
            trace: false,
        }
    }
}

#[derive(Clone)]
pub struct Cloud(Arc<Mutex<World>>);

/// Runs `scenario` against a new deployment, on virtual time.
pub fn simulate<T>(setup: Setup, scenario: impl AsyncFnOnce(Cloud) -> T) -> T {
    // Weir's jitter and ids, and the SDK's, come from this thread's generator.
    fastrand::seed(setup.seed);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime needs no resources").block_on(async {
        let cloud = Cloud::deploy(setup).await;
        let outcome = scenario(cloud.clone()).await;
        // Warm functions hold the cloud, which holds them.
        cloud.world().pools = Default::default();
        outcome
    })
}

impl Cloud {
    async fn deploy(setup: Setup) -> Self {
        let cloud = Self(Arc::new(Mutex::new(World {
            clock: Clock(Instant::now()),
            rng: fastrand::Rng::with_seed(fastrand::u64(..)),
            faults: Faults::default(),
            settings: settings(&setup),
            timing: setup.timing,
            pools: Default::default(),
            dynamo: crate::aws::dynamo::Dynamo::create().await,
            cluster: Default::default(),
            oracle: Default::default(),
            meter: Default::default(),
            coverage: Coverage::default(),
            trace: setup.trace.then(Vec::new),
        })));
        cloud.spawn(Self::sweep_every_minute);
        cloud.spawn(Self::publish_stream);
        cloud
    }

    async fn sweep_every_minute(self) {
        loop {
            sleep(SWEEP_EVERY).await;
            self.spawn(async |cloud| {
                drop(
                    cloud
                        .invoke(Function::Reconcile, async |engine| {
                            engine.reconcile(LAUNCH_GRACE).await
                        })
                        .await,
                )
            });
        }
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().expect("an earlier step panicked")
    }

    /// Lets `actor` go on beside its caller.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        &self,
        actor: impl FnOnce(Self) -> F,
    ) -> tokio::task::JoinHandle<()> {
        tokio::spawn(actor(self.clone()))
    }

    pub fn now(&self) -> Time {
        self.world().clock.now()
    }

    pub fn set_faults(&self, faults: Faults) {
        self.world().faults = faults;
    }

    pub fn coverage(&self) -> Coverage {
        let world = self.world();
        let workflows = world.oracle.workflows.values();
        let sub_workflows =
            workflows.clone().filter(|workflow| workflow.parent.is_some()).count() as u64;
        Coverage { workflows: workflows.count() as u64, sub_workflows, ..world.coverage.clone() }
    }

    /// Every workflow as it was last written, oldest first.
    pub fn workflows(&self) -> Vec<Workflow> {
        self.world().oracle.workflows.values().cloned().collect()
    }

    /// How many items the table holds for workflows: their own, and their attachments.
    pub fn workflow_items(&self) -> usize {
        self.world()
            .dynamo
            .all_items()
            .iter()
            .filter(|item| crate::aws::items::text(item, "pk").starts_with("W#"))
            .count()
    }

    /// Makes a workflow's item unreadable, as a careless edit of the table would.
    pub fn damage(&self, id: weir_core::WorkflowId) {
        let item = serde_json::json!({"pk": {"S": format!("W#{id}")}, "sk": {"S": "workflow"}, "doc": {"S": "{"}});
        self.world().dynamo.ask("PutItem", &serde_json::json!({"TableName": TABLE, "Item": item}));
    }

    pub fn table_calls_of(&self, function: Function) -> u64 {
        self.world().dynamo.calls.get(&function).copied().unwrap_or(0)
    }

    /// Jumps ahead, past the sweeps that would have run meanwhile.
    pub async fn skip(&self, time: Duration) {
        tokio::time::advance(time).await;
    }

    /// The most tasks that ECS has had at once.
    pub fn peak_tasks(&self) -> usize {
        self.world().oracle.peak_tasks
    }

    /// A stack update: new functions get the new cap, and the old ones are not used again.
    pub fn redeploy(&self, max_workers: i64) {
        let mut world = self.world();
        world.settings.max_workers = max_workers;
        world.pools.retire_all();
    }
}

fn settings(setup: &Setup) -> Settings {
    Settings {
        table: TABLE.into(),
        bus: "weir".into(),
        timer_queue_url: "https://queue.invalid/timers".into(),
        root_key_secret: "root-key".into(),
        url: "https://weir.invalid".into(),
        max_workers: setup.max_workers,
        max_active: setup.max_active,
        retention_days: setup.retention_days,
        launch_rate: if setup.timing.has_rate_limits { 20 } else { 0 },
        is_local: false,
        fleet: FleetSettings {
            stack_id: "sim".into(),
            cluster: "weir".into(),
            subnets: vec!["subnet-1".into()],
            security_groups: Vec::new(),
            assign_public_ip: false,
            default_task_definition: "worker".into(),
        },
    }
}
