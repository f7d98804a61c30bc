//! Where a snapshot stands among the commits that have been streamed.

use std::sync::Arc;

use crate::engine::position::{Commit, Cursor, Visibility};
use crate::engine::replay_buffer::ReplayBuffer;

pub struct Timeline<'a> {
    pub replay_buffer: &'a ReplayBuffer,
    pub visibility: &'a Visibility,
    pub wal_end: u64,
    /// Every commit from the first that the snapshot does not see.
    pub unseen: Vec<&'a Arc<Commit>>,
    pub barrier: Cursor,
}

pub enum Retry {
    /// Access changed or a table was reset, and the snapshot missed it.
    Overtaken,
    /// The cursor is no basis for a replay.
    NoReplay,
}
