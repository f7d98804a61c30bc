//! What a source of the log gives at a time.

use serde::{Deserialize, Serialize};

use crate::engine::Commit;

/// One step through the log.
#[derive(Serialize, Deserialize)]
pub struct Step {
    pub commit: Option<Commit>,
    /// With that, every commit before this position in the WAL has been given.
    pub reach: u64,
    /// Barriers that may take effect now, ahead of commits that wait for a standby.
    pub barriers: Vec<u128>,
}
