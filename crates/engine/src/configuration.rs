//! Keeping the configuration at hand, and editing it.

use std::cmp::max_by_key;
use std::sync::Arc;

use weir_core::config::{Change, Config, Deployment};
use weir_core::{AccountPath, Name, Refusal};
use weir_store::{Consistency, Retries};

use crate::shared::SharedCall;
use crate::{Engine, Principal, Result, signing};

pub(crate) type Cache = SharedCall<Arc<Config>>;
/// What this process's last edit made. Its edits queue here, since all but one would lose a race.
pub(crate) type LastEdit = tokio::sync::Mutex<Arc<Config>>;

/// The configuration on both sides of a committed edit.
pub(crate) struct Edited {
    pub before: Arc<Config>,
    pub after: Arc<Config>,
}

impl Engine {
    /// The configuration as of some moment after this call. Callers that arrive together share a read.
    pub(crate) async fn config(&self) -> Result<Arc<Config>> {
        let mut turn = self.config.turn().await;
        if turn.must_call() {
            self.catch_up(turn.state()).await?;
            // Only a new process does this, so one left over from before a deploy cannot undo it.
            if turn.is_first() {
                self.store_deployment(turn.state()).await?;
            }
            turn.succeeded();
        }
        Ok(turn.state().clone())
    }

    /// Makes the table's cap and ceiling this process's own.
    pub(crate) async fn assert_deployment(&self) -> Result<()> {
        self.store_deployment(&mut self.config().await?).await
    }

    async fn catch_up(&self, config: &mut Arc<Config>) -> Result<()> {
        if let Some(newer) = self.store.newer_config(config).await? {
            *config = Arc::new(newer);
        }
        Ok(())
    }

    async fn store_deployment(&self, config: &mut Arc<Config>) -> Result<()> {
        let mut retries = Retries::default();
        loop {
            let stored = config.deployment();
            let signing_key = if stored.signing_key.is_empty() {
                signing::random_text(32)
            } else {
                stored.signing_key.clone()
            };
            let ours = Deployment {
                max_workers: self.settings.max_workers,
                max_active: self.settings.max_active,
                signing_key,
            };
            if ours == *stored {
                return Ok(());
            }
            if let Some(next) = self.store.change_config(config, config.deploy(ours)).await? {
                *config = Arc::new(next);
                self.wake().await;
                return Ok(());
            }
            retries.pause().await?;
            self.catch_up(config).await?;
        }
    }

    /// Commits the change that `decide` makes of the latest configuration.
    /// Edits take turns, so each is checked against all the others.
    pub(crate) async fn edit_config(
        &self,
        by: &Principal,
        decide: impl Fn(&Config) -> Result<Change>,
    ) -> Result<Edited> {
        let mut edited = self.last_edit.lock().await;
        let mut before = max_by_key(&*edited, &by.config, |config| config.revision()).clone();
        let mut retries = Retries::default();
        let after = loop {
            if let Some(after) = self.store.change_config(&before, decide(&before)?).await? {
                break Arc::new(after);
            }
            retries.pause().await?;
            before = self.config().await?;
        };
        *edited = after.clone();
        drop(edited);
        // A raised limit or a lifted pause takes effect at once.
        self.wake().await;
        Ok(Edited { before, after })
    }

    /// Refuses to delete `what` while an unended workflow is one that `depends` on it.
    pub(crate) async fn require_unused(
        &self,
        what: String,
        depends: impl Fn(&AccountPath, &Name) -> bool,
    ) -> Result<()> {
        // Twice, since a workflow that moves between a lane and a slot can slip past one look.
        for _ in 0..2 {
            let scene = self.store.scene(Consistency::Strong).await?;
            let waiting = scene.lanes.iter().any(|(lane, backlog)| {
                backlog.pending() > 0 && depends(&lane.account, &lane.definition)
            });
            if waiting || scene.ledger.slots().any(|slot| depends(&slot.account, &slot.definition))
            {
                return Err(
                    Refusal::conflict(format!("{what} has workflows that have not ended")).into()
                );
            }
        }
        Ok(())
    }
}
