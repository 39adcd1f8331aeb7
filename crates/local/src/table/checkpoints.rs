//! Moving SQLite's log into its file. Left to a commit, that holds up all others for tens of
//! milliseconds; so a second connection does most of it ahead of time.

use std::path::Path;

use dynoxide::storage::Storage;

use super::Error;

pub struct Checkpoints(Storage);

impl Checkpoints {
    pub fn of(path: &Path) -> Result<Self, Error> {
        Ok(Self(Storage::new(&path.to_string_lossy())?))
    }

    /// Waits for the disk, and keeps no writer waiting.
    pub fn make(&self) -> Result<(), Error> {
        Ok(self.0.conn().query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
    }
}
