//! Figures for people and metrics. They may lag a little, and never feed a decision.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;
use weir_core::access::Role;
use weir_core::hold::HoldCause;
use weir_core::ledger::Holding;
use weir_core::plan::Scene;
use weir_core::view::{ActiveStatus, FleetStatus, Holdup, WorkerStatus};
use weir_core::{AccountPath, Refusal, bound};
use weir_store::Consistency;

use crate::{Engine, Principal, Result};

/// However often callers ask, they cannot spend the read capacity that the dispatcher needs.
const KEPT_PER_ITEM: Duration = Duration::from_millis(1);
const KEPT_AT_MOST: Duration = Duration::from_millis(250);
/// The oldest may be waiting for a time of their own choosing.
const OLDEST_LOOKED_AT: usize = 100;

pub(crate) type Cache = Mutex<Option<(Instant, Arc<Scene>)>>;

/// The stack's state at one sweep.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gauges {
    pub workers: u64,
    /// The workers whose workflows can start others. They may be waiting for those.
    pub parent_workers: u64,
    /// Pending workflows, delayed ones included.
    pub backlog: u64,
    /// Of the pending workflows that no delay holds.
    pub oldest_wait: Duration,
    /// Whether ECS has lately had no room for a launch.
    pub lacks_capacity: bool,
}

impl Engine {
    pub(crate) async fn summary(&self) -> Result<Arc<Scene>> {
        let mut kept = self.summary.lock().await;
        let is_fresh = |(read_at, scene): &&(Instant, Arc<Scene>)| {
            let items = (scene.ledger.rows.len() + scene.lanes.len() + 1) as u32;
            read_at.elapsed() < (KEPT_PER_ITEM * items).min(KEPT_AT_MOST)
        };
        if let Some((_, scene)) = kept.as_ref().filter(is_fresh) {
            return Ok(scene.clone());
        }
        let (read_at, scene) =
            (Instant::now(), Arc::new(self.store.scene(Consistency::Eventual).await?));
        Ok(kept.insert((read_at, scene)).1.clone())
    }

    pub async fn status(&self, by: &Principal) -> Result<FleetStatus> {
        let root = &by.caller.grant()?.account;
        if !root.is_root() {
            return Err(Refusal::forbidden("only root's keys read the fleet's status").into());
        }
        let (scene, shards) = futures::join!(self.summary(), self.store.ceiling_shards(root));
        let deployment = by.config.deployment();
        Ok(FleetStatus {
            workers: WorkerStatus {
                in_use: scene?.usage().workers(root.as_str()),
                max: bound(deployment.max_workers).unwrap_or(0),
            },
            active: ActiveStatus {
                count: shards?.count(),
                max: bound(deployment.max_active).unwrap_or(0),
            },
        })
    }

    /// What holds back the work in an account's subtree, the longest line first.
    pub async fn holdups(&self, by: &Principal, account: &AccountPath) -> Result<Vec<Holdup>> {
        by.caller.grant()?.authorize(&by.config, account, Role::Viewer)?;
        Ok(self.summary().await?.holdups(&by.config, account, self.now()))
    }

    pub(crate) async fn gauges(&self) -> Result<Gauges> {
        let (scene, now) = (self.summary().await?, self.now());
        let oldest =
            self.store.workflows(self.store.oldest_pending(OLDEST_LOOKED_AT).await?).await?;
        let workers = || scene.ledger.slots().filter(|slot| slot.holds != Holding::Quotas);
        Ok(Gauges {
            workers: workers().count() as u64,
            parent_workers: workers().filter(|slot| slot.height > 0).count() as u64,
            backlog: scene.lanes.values().map(|backlog| backlog.pending()).sum(),
            lacks_capacity: (scene.holds.iter())
                .any(|hold| hold.cause == HoldCause::Capacity && !hold.is_forgotten(now)),
            oldest_wait: oldest
                .values()
                .filter_map(|workflow| Some(now.since(workflow.ready_since()?)))
                .max()
                .unwrap_or_default(),
        })
    }
}
