//! The time that a real node tells its engine.

use std::time::SystemTime;

use crate::engine::Timestamp;

pub fn now() -> Timestamp {
    Timestamp(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
