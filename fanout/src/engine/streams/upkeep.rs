//! Heartbeats, expiry, and letting go of streams that do not read.

use std::cmp::Reverse;

use shiprel::protocol::messages::ErrorCode;

use super::registry::Streams;
use crate::engine::limits::budget::Account;
use crate::engine::output::events;
use crate::engine::output::events::HEARTBEAT;
use crate::engine::output::subscriber::Subscriber;
use crate::engine::position::Cursor;
use crate::engine::timestamp::Timestamp;

const HEARTBEAT_SECONDS: u32 = HEARTBEAT.as_secs() as u32;
const STALL_SECONDS: u32 = 60;
/// How long a guest keeps a stream whose link matches nothing.
const UNMATCHED_SECONDS: u64 = 3;

impl Streams {
    /// Call it once a second. Live streams are current as of `head`.
    pub fn tick(&mut self, head: Option<Cursor>, now: Timestamp) {
        let current = head.map(|head| events::commit(head, None));
        let (mut ended, mut stalled, mut deferred) = (Vec::new(), Vec::new(), Vec::new());
        self.seconds += 1;
        for (&id, stream) in &mut self.all {
            let Subscriber { request, outbox, .. } = &*stream.subscriber;
            let has_written = std::mem::replace(&mut stream.writes, outbox.writes()) != stream.writes;
            stream.quiet_seconds = if has_written { 0 } else { stream.quiet_seconds + 1 };
            // Presence keeps a stream from being quiet, but does not move its cursor.
            let is_due = stream.quiet_seconds >= HEARTBEAT_SECONDS
                || (stream.live_periods > 0 && (self.seconds + id.0).is_multiple_of(HEARTBEAT_SECONDS.into()));
            let is_unmatched =
                request.caller.is_guest() && stream.is_live && stream.deferred.is_empty() && !stream.is_link_matched;
            if stream.quiet_seconds >= STALL_SECONDS && stream.writes > 0 {
                stalled.push(id);
            } else if let Err(error) = request.caller.check(now) {
                ended.push((id, error));
            } else if is_unmatched && self.seconds - stream.opened > UNMATCHED_SECONDS {
                ended.push((id, ErrorCode::NotFound.because("the share link gives these queries nothing")));
            } else if is_due && !request.follows {
                ended.push((id, ErrorCode::Unavailable.because("the replay is held up; ask again")));
            } else if is_due && outbox.waiting_bytes() == 0 {
                stream.subscriber.send(current.clone().filter(|_| stream.is_live).unwrap_or(events::WAITING));
                stream.subscriber.accept();
            }
            if stream.is_live && !stream.deferred.is_empty() {
                stream.added.append(&mut stream.deferred);
                deferred.push(id);
            }
        }
        ended.into_iter().for_each(|(id, error)| self.fail(id, &error));
        deferred.into_iter().for_each(|id| self.suspend_after(id, head));
        stalled.into_iter().filter_map(|id| self.close(id)).for_each(|subscriber| subscriber.disconnect());
    }

    /// Disconnects the streams that have gone longest without reading, until the rest fit.
    pub fn shed(&mut self, shared: &Account) {
        if shared.room_bytes().is_some() {
            return;
        }
        let backlogs =
            self.all.iter().map(|(id, stream)| (stream.quiet_seconds, stream.subscriber.outbox.waiting_bytes(), *id));
        let mut behind: Vec<_> = backlogs.filter(|(_, waiting_bytes, _)| *waiting_bytes > 0).collect();
        behind.sort_unstable_by_key(|(quiet_seconds, waiting_bytes, _)| Reverse((*quiet_seconds, *waiting_bytes)));
        let over = behind.into_iter().take_while(|_| shared.room_bytes().is_none());
        let count = over.filter_map(|(.., id)| self.close(id)).map(|subscriber| subscriber.disconnect()).count();
        if count > 0 {
            tracing::warn!(count, "disconnected slow streams to stay within SHIP_MEMORY_BYTES");
        }
    }
}
