//! Moving SQLite's log into its file. Left to a commit, that holds up all others for tens of
//! milliseconds; so a second connection does most of it ahead of time.

use std::path::Path;
use std::sync::Mutex;

use dynoxide::storage::Storage;

use super::Error;

pub struct Checkpoints(Mutex<Storage>);

impl Checkpoints {
    pub fn of(path: &Path) -> Result<Self, Error> {
        Ok(Self(Storage::new(&path.to_string_lossy())?.into()))
    }

    /// Waits for the disk, and keeps no writer waiting.
    pub fn make(&self) -> Result<(), Error> {
        let storage = self.0.lock().expect("no holder panics");
        Ok(storage.conn().query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
    }
}
