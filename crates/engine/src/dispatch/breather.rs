//! Spacing out passes that find nothing to do.
//!
//! Every submit wakes the dispatcher. With the fleet full, a flood of them would keep it reading
//! the ledger without pause, and take the table's capacity from those same submits.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// A few are normal: a worker ends, and nothing is waiting.
const FRUITLESS_PASSES_MAX: u32 = 3;
/// After those, each is followed by a pause this many times its own length.
const PAUSE_FACTOR: u32 = 4;
const PAUSE_MAX: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct Breather(Mutex<Streak>);

#[derive(Default)]
struct Streak {
    fruitless_passes: u32,
    pause_ends_at: Option<Instant>,
}

impl Breather {
    /// Returns when the next pass may begin.
    pub async fn wait(&self) {
        let pause_ends_at = self.0.lock().expect("no holder panics").pause_ends_at.take();
        if let Some(end) = pause_ends_at.filter(|end| *end > Instant::now()) {
            sleep_until(end).await;
        }
    }

    pub fn note_pass(&self, began: Instant, was_fruitless: bool) {
        let mut streak = self.0.lock().expect("no holder panics");
        streak.fruitless_passes =
            if was_fruitless { streak.fruitless_passes.saturating_add(1) } else { 0 };
        streak.pause_ends_at = (streak.fruitless_passes > FRUITLESS_PASSES_MAX)
            .then(|| Instant::now() + (began.elapsed() * PAUSE_FACTOR).min(PAUSE_MAX));
    }
}
