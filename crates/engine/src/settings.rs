//! What a deployment tells weir.

use std::time::Duration;

use weir_fleet::FleetSettings;

#[derive(Clone, Debug)]
pub struct Settings {
    pub table: String,
    pub bus: String,
    pub timer_queue_url: String,
    /// The secret whose whole text is the root key.
    pub root_key_secret: String,
    /// Where workers reach the API.
    pub url: String,
    /// The worker cap; 0 or less is none.
    pub max_workers: i64,
    /// The admission ceiling; 0 or less is none.
    pub max_active: i64,
    pub retention_days: u32,
    /// `RunTask` calls a second; 0 is unpaced.
    pub launch_rate: u32,
    /// Whether workers are local processes, with no image whose command they could fall back on.
    pub is_local: bool,
    pub fleet: FleetSettings,
}

impl Settings {
    /// At least a day, which is also how long an idempotency key is promised to last.
    pub fn retention(&self) -> Duration {
        Duration::from_hours(24) * self.retention_days.max(1)
    }
}
