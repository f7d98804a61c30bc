//! Heartbeats, expiry, and letting go of streams that do not read.

use std::cmp::Reverse;
use std::time::SystemTime;

use super::streams::Streams;
use crate::events;
use crate::log::Cursor;
use crate::outbox::Budget;

const HEARTBEAT_SECONDS: u32 = 15;
const STALL_SECONDS: u32 = 60;

impl Streams {
    /// Call it once a second. Live streams are current as of `head`.
    pub fn tick(&mut self, head: Option<Cursor>) {
        let (now, current) = (SystemTime::now(), head.map(|head| events::commit(head, None)));
        let (mut expired, mut stalled) = (Vec::new(), Vec::new());
        self.seconds += 1;
        for (&id, stream) in &mut self.all {
            let outbox = &stream.subscriber.outbox;
            let has_written = std::mem::replace(&mut stream.writes, outbox.writes()) != stream.writes;
            stream.quiet_seconds = if has_written { 0 } else { stream.quiet_seconds + 1 };
            // Presence keeps a stream from being quiet, but does not move its cursor.
            let is_due = stream.quiet_seconds >= HEARTBEAT_SECONDS
                || (stream.terms > 0 && (self.seconds + id.0).is_multiple_of(HEARTBEAT_SECONDS.into()));
            if stream.quiet_seconds >= STALL_SECONDS && stream.writes > 0 {
                stalled.push(id);
            } else if let Err(error) = stream.subscriber.request.caller.check(now) {
                expired.push((id, error));
            } else if is_due && stream.writes > 0 && outbox.waiting_bytes() == 0 {
                stream.subscriber.send(current.clone().filter(|_| stream.is_live).unwrap_or(events::WAITING));
            }
        }
        for (id, error) in expired {
            self.fail(id, &error);
        }
        stalled.into_iter().filter_map(|id| self.close(id)).for_each(|subscriber| subscriber.disconnect());
    }

    /// Disconnects the streams that have gone longest without reading, until the rest fit.
    pub fn shed(&mut self, budget: &Budget, limit_bytes: usize) {
        if budget.used_bytes() <= limit_bytes {
            return;
        }
        let backlogs =
            self.all.iter().map(|(id, stream)| (stream.quiet_seconds, stream.subscriber.outbox.waiting_bytes(), *id));
        let mut behind: Vec<_> = backlogs.filter(|(_, waiting_bytes, _)| *waiting_bytes > 0).collect();
        behind.sort_unstable_by_key(|(quiet_seconds, waiting_bytes, _)| Reverse((*quiet_seconds, *waiting_bytes)));
        let over = behind.into_iter().take_while(|_| budget.used_bytes() > limit_bytes);
        let count = over.filter_map(|(.., id)| self.close(id)).map(|subscriber| subscriber.disconnect()).count();
        if count > 0 {
            tracing::warn!(count, "disconnected slow streams to stay within SHIP_QUEUE_BYTES");
        }
    }
}
