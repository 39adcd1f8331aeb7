//! A random platform, and what its tenants and operators do to it.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::sleep;
use weir_core::WorkflowId;
use weir_core::access::Role;
use weir_core::view::KeyRequest;
use weir_engine::{Engine, Principal};

use crate::aws::ROOT_KEY;
use crate::{Cloud, Function};

/// The tenant that never stops submitting or editing.
pub const NOISY: &str = "noisy";
/// Root's definitions, each with the chain that it starts.
const SYSTEM: [(&str, &str); 4] =
    [("leaf", ""), ("other", ""), ("mid", "leaf"), ("top", "mid,leaf")];
/// The smallest worker limit that the highest chain fits under.
const ROOM_FOR_CHAINS: i64 = 3;

pub struct Workload {
    cloud: Cloud,
    rng: Rng,
    accounts: Vec<String>,
    changes_limits: bool,
    keys_used: u64,
}

impl Workload {
    pub async fn set_up(cloud: Cloud, mut rng: Rng) -> Self {
        let changes_limits = rng.bool();
        cloud.world().oracle.allows_exception = changes_limits;
        let mut workload =
            Self { cloud, rng, accounts: vec!["root".into()], changes_limits, keys_used: 0 };
        for (name, chain) in SYSTEM {
            let mut fields = workload.definition_fields();
            fields["starts"] = chain.split(',').take(1).filter(|child| !child.is_empty()).collect();
            workload.cloud.set_definition("root", name, fields).await.expect("a valid definition");
        }
        for index in 0..workload.rng.usize(1..=5) {
            let parent = workload.any_account();
            let path =
                if parent == "root" { format!("a{index}") } else { format!("{parent}.a{index}") };
            let fields = workload.account_fields();
            workload.cloud.set_account(&path, fields).await.expect("a valid account");
            workload.accounts.push(path);
        }
        let own = workload.definition_fields();
        workload.cloud.set_definition("a0", "own", own).await.expect("a valid definition");
        workload
            .cloud
            .set_account(NOISY, json!({"weight": workload.rng.i64(1..=1000)}))
            .await
            .expect("a valid account");
        workload
    }

    /// Sets off one act after another, without waiting for any, and then waits for them all.
    pub async fn act(&mut self, acts: usize) {
        let mut actors = Vec::new();
        for _ in 0..acts {
            let longest = self.rng.choice([0, 40, 6000]).unwrap_or(0);
            sleep(Duration::from_millis(self.rng.u64(0..=longest))).await;
            let known = self
                .cloud
                .world()
                .oracle
                .workflows
                .keys()
                .rev()
                .take(12)
                .copied()
                .collect::<Vec<_>>();
            actors.push(match (self.rng.u8(..20), self.rng.choice(known)) {
                (0..=2, Some(id)) => {
                    self.cloud.spawn(async move |cloud| drop(cloud.cancel(id).await))
                }
                (3..=4, Some(id)) => self.cloud.spawn(|cloud| look_at(cloud, id)),
                (5..=8, _) => self.edit(),
                (9, _) => self.request_by_event(),
                _ => {
                    let bodies = (0..self.rng.choice([1, 1, 1, 4]).unwrap_or(1))
                        .map(|_| self.submission())
                        .collect();
                    self.cloud.spawn(async |cloud| drop(cloud.submit(bodies).await))
                }
            });
        }
        futures::future::try_join_all(actors).await.expect("no actor panics");
    }

    /// Lifts what would hold work back for ever by design: pauses, and limits too low for a chain.
    pub async fn unblock(&mut self) {
        let (cloud, config) = (&self.cloud, self.cloud.world().oracle.config());
        let enough = |limit: i64| if limit > 0 { limit.max(ROOM_FOR_CHAINS) } else { 0 };
        for (path, record) in config.accounts() {
            let workers = record.settings.limits.max_workers;
            if record.settings.paused || enough(workers) != workers {
                let fields = json!({"paused": false, "limits": {"max_workers": enough(workers)}});
                cloud.set_account(path.as_str(), fields).await.expect("a valid patch");
            }
        }
        for record in config
            .definitions()
            .filter(|record| record.settings.paused || record.settings.command.is_some())
        {
            let fields = json!({"paused": false, "command": null});
            cloud
                .set_definition(record.owner.as_str(), record.name.as_str(), fields)
                .await
                .expect("a valid patch");
        }
        let cap = cloud.world().settings.max_workers;
        cloud.redeploy(enough(cap));
    }

    fn edit(&mut self) -> tokio::task::JoinHandle<()> {
        let (account, paused) = (self.any_account(), self.rng.bool());
        let (name, _) = SYSTEM[self.rng.usize(..SYSTEM.len())];
        let (is_of_account, name, fields) =
            match self.rng.u8(..if self.changes_limits { 10 } else { 4 }) {
                0 => (true, name, json!({"paused": paused})),
                1 => (true, name, json!({"weight": self.rng.i64(1..=5)})),
                2 => (false, name, json!({"paused": paused})),
                // Those that are queued lack this parameter.
                3 => (false, "other", json!({"command": ["run", "{{missing}}"]})),
                4..=6 => (true, name, self.account_fields()),
                7 => (false, name, self.definition_fields()),
                8 => (false, "mid", json!({"starts": if paused { vec![] } else { vec!["leaf"] }})),
                _ => {
                    self.cloud.redeploy(self.rng.i64(1..=6));
                    (true, name, json!({}))
                }
            };
        self.cloud.spawn(async move |cloud| {
            let edit = if is_of_account {
                cloud.set_account(&account, fields).await
            } else {
                cloud.set_definition("root", name, fields).await
            };
            cloud
                .world()
                .oracle
                .require(edit.is_ok(), || format!("a valid edit was refused: {edit:?}"));
        })
    }

    fn request_by_event(&mut self) -> tokio::task::JoinHandle<()> {
        // As a batch from the queue, whose requests share transactions.
        let events: Vec<_> = (0..self.rng.u8(1..=4))
            .map(
                |_| json!({"id": format!("event-{}", self.keys_used), "detail": self.submission()}),
            )
            .map(|event| event.to_string())
            .collect();
        let handler = async move |engine: Engine| {
            let requests: Vec<_> =
                events.iter().map(|event| engine.on_workflow_requested(event)).collect();
            futures::future::join_all(requests).await.into_iter().collect()
        };
        self.cloud.spawn(|cloud| cloud.invoke_with_retries(Function::Submit, handler))
    }

    fn submission(&mut self) -> Value {
        let (account, now) = (self.any_account(), self.cloud.now());
        let rng = &mut self.rng;
        let (name, chain) = match rng.usize(..8) {
            index @ 0..4 => SYSTEM[index],
            4 if account.starts_with("a0") => ("own", ""),
            _ => SYSTEM[0],
        };
        self.keys_used += 1;
        json!({
            "definition": name,
            "account": account,
            "idempotency_key": format!("key-{}", self.keys_used),
            "dedupe_key": (rng.u8(..5) == 0).then_some("twin"),
            "not_before": (rng.u8(..6) == 0).then(|| now + Duration::from_millis(rng.u64(..200_000))),
            "priority": rng.i64(-1..=1),
            "input": (rng.u8(..6) == 0).then_some("an input"),
            "parameters": {
                "ms": rng.u64(..9000),
                "fails": rng.choice([0, 0, 0, 1, 9]),
                "starts": chain,
                "children": rng.u8(..=3),
                "waits": rng.u8(..3) > 0,
                "reports": rng.u8(..6) == 0,
            },
        })
    }

    fn account_fields(&mut self) -> Value {
        let system = json!({"leaf": self.limit(1..=3), "mid": self.limit(1..=2)});
        let limits = json!({
            "concurrent_workflows": self.limit(1..=4),
            "system_workflows": system,
            "max_workers": self.limit(1..=5),
            "max_active": self.limit(2..=12),
        });
        json!({"limits": limits, "weight": self.rng.i64(1..=4)})
    }

    fn definition_fields(&mut self) -> Value {
        json!({
            "limit": self.limit(1..=3),
            "max_parallel_children": self.limit(1..=2),
            "timeout_seconds": self.limit(4..=60),
            "max_attempts": self.rng.i64(1..=2),
            "max_interruptions": self.rng.i64(0..=3),
            "retry_delay_seconds": self.rng.i64(0..=10),
            "spot": self.rng.bool(),
        })
    }

    fn limit(&mut self, range: std::ops::RangeInclusive<i64>) -> i64 {
        if self.rng.u8(..3) == 0 { self.rng.i64(range) } else { 0 }
    }

    fn any_account(&mut self) -> String {
        self.accounts[self.rng.usize(..self.accounts.len())].clone()
    }
}

/// What an operator does with a workflow: reads all about it, and retries it.
async fn look_at(cloud: Cloud, id: WorkflowId) {
    let act = async move |engine: Engine, by: Principal| {
        let workflow = engine.get(&by, id, 0.0).await?;
        let key = engine
            .create_key(
                &by,
                &workflow.account,
                KeyRequest { role: Role::Submitter, name: String::new() },
            )
            .await?;
        let submitter = engine.authenticate(&key.secret.unwrap_or_default()).await?;
        engine.list(&submitter, &Default::default()).await?;
        engine.logs(&submitter, id, &Default::default()).await?;
        engine.revoke_key(&by, &workflow.account, &key.id).await?;
        engine.status(&by).await?;
        engine.retry(&by, id).await
    };
    cloud.request_once(Function::Api, ROOT_KEY, act).await;
}

/// Keeps a backlog of the highest priority, and edits its own account, for as long as it is let.
pub async fn make_noise(cloud: Cloud) {
    let began = cloud.now();
    for round in 0.. {
        // Its tasks grow longer, up to a point, so that a long run costs fewer of them.
        let pace =
            (cloud.now().since(began) / 12).clamp(Duration::from_secs(3), Duration::from_secs(30));
        let is_waiting = |workflow: &weir_core::workflow::Workflow| {
            workflow.account.as_str() == NOISY && workflow.is_ready()
        };
        while cloud
            .world()
            .oracle
            .workflows
            .values()
            .filter(|workflow| is_waiting(workflow))
            .count()
            < 3
        {
            let body = json!({"definition": "leaf", "account": NOISY, "priority": 100, "parameters": {"ms": 4 * pace.as_millis()}});
            if cloud.submit(vec![body; 3]).await.is_empty() {
                break;
            }
        }
        cloud
            .set_account(NOISY, json!({"limits": {"concurrent_workflows": 1000 + round}}))
            .await
            .expect("a valid patch");
        sleep(pace).await;
    }
}
