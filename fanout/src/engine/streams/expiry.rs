//! The live streams whose grants compare something with the clock.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::engine::position::Cursor;
use crate::engine::stream_id::StreamId;
use crate::engine::timestamp::Timestamp;

/// Times are the database's, in microseconds since 2000. Only a commit's time ends a grant. The node's own clock just
/// says when to make one, by way of a resync's barrier.
#[derive(Default)]
pub struct Expiries {
    by_time: BTreeSet<(i64, u64)>,
    by_stream: HashMap<StreamId, i64>,
    /// The time of the latest commit, and the node's own time when that was streamed.
    latest: Option<(i64, Timestamp)>,
}

impl Expiries {
    pub fn insert(&mut self, id: StreamId, expires: i64) {
        self.remove(id);
        self.by_stream.insert(id, expires);
        self.by_time.insert((expires, id.0));
    }

    pub fn remove(&mut self, id: StreamId) {
        if let Some(expires) = self.by_stream.remove(&id) {
            self.by_time.remove(&(expires, id.0));
        }
    }

    /// The streams that must not be sent this commit.
    pub fn before_commit(&mut self, cursor: Cursor, now: Timestamp) -> Vec<StreamId> {
        self.latest = Some((cursor.time.cast_signed(), now));
        self.due(now)
    }

    pub fn due(&self, now: Timestamp) -> Vec<StreamId> {
        let is_due = |(expires, _): &&(i64, u64)| self.by_node_clock(*expires).is_some_and(|at| at.0 <= now.0);
        self.by_time.iter().take_while(is_due).map(|(_, id)| StreamId(*id)).collect()
    }

    pub fn next(&self) -> Option<Timestamp> {
        self.by_node_clock(self.by_time.first()?.0)
    }

    fn by_node_clock(&self, time: i64) -> Option<Timestamp> {
        let (latest, seen) = self.latest?;
        Some(Timestamp(seen.0 + Duration::from_micros(time.saturating_sub(latest).try_into().unwrap_or_default())))
    }
}
