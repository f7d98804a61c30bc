//! One stream on its way through a resync.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use shiprel::access::DirtyKeys;
use shiprel::protocol::messages::ErrorCode;

use super::frame::Frame;
use super::held::{Basis, Held};
use crate::engine::limits::budget::Charge;
use crate::engine::output::subscriber::Subscriber;
use crate::engine::position::{Commit, Cursor};
use crate::engine::replay_buffer::ReplayBuffer;
use crate::engine::stream_id::StreamId;

/// A partial resync or a view's update comes to nothing if the log lags, or a change is streamed before snapshots see it.
/// After this many retries in a row, such queries are read whole, and after twice as many, all of them.
pub const MAX_RETRIES: u32 = 3;
const MAX_DELAY_MS: u32 = 250;
/// A stream whose queries take more than this shares no snapshot.
const LARGE_BYTES: usize = 256 << 10;
/// Nor does one that has had more slow selects than this.
const MAX_SLOW_SELECTS: usize = 8;

pub struct ResyncTask {
    pub id: StreamId,
    pub subscriber: Arc<Subscriber>,
    /// One for each query.
    pub held: Vec<Held>,
    /// Where to replay from, for the queries that have a basis.
    pub after: Option<Cursor>,
    /// For its views: the commits that had come since then, when Postgres was about to be asked.
    pub since: Option<Vec<Arc<Commit>>>,
    /// Nothing has been sent yet, so `held` is the client's own account.
    pub is_first: bool,
    /// What brings the client up to `after`, once its questions are answered.
    pub owed: Option<Frame>,
    /// How many resyncs in a row came to nothing.
    pub retries: u32,
    /// How many in a row met a lock.
    pub lock_waits: u32,
    /// Its grants take too long for others to wait.
    pub is_slow: bool,
    /// The hashes of its selects that take too long for others to wait, unless they need the same.
    pub slow_selects: BTreeSet<u64>,
    /// For its latest grants, until they have routes.
    pub charge: Option<Charge>,
}

impl ResyncTask {
    pub fn new(id: StreamId, subscriber: Arc<Subscriber>, held: Vec<Held>, after: Option<Cursor>) -> Self {
        Self {
            id,
            subscriber,
            held,
            after,
            since: None,
            is_first: true,
            owed: None,
            retries: 0,
            lock_waits: 0,
            is_slow: false,
            slow_selects: BTreeSet::new(),
            charge: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.subscriber.outbox.has_ended()
    }

    /// Whether it may be read in one snapshot with the other.
    pub fn can_share(&self, other: &Self) -> bool {
        let is_light = |task: &Self| {
            !task.is_slow && task.held.iter().map(|held| held.query.size_bytes()).sum::<usize>() <= LARGE_BYTES
        };
        is_light(self) && is_light(other) && self.slow_selects == other.slow_selects
    }

    pub fn with_slow_select(mut self, select: u64) -> Self {
        self.is_slow |= !self.slow_selects.insert(select) || self.slow_selects.len() > MAX_SLOW_SELECTS;
        self
    }

    /// The pause before it is queued. A lock may be held for long, and what overtook it may stay invisible, as while a
    /// standby is away.
    pub fn delay(&self) -> Duration {
        let after_retries = if self.retries > 1 { self.retries.saturating_mul(2) } else { 0 };
        let after_locks = if self.lock_waits > 0 { 2_u32.saturating_pow(self.lock_waits) } else { 0 };
        Duration::from_millis(after_retries.max(after_locks).min(MAX_DELAY_MS).into())
    }

    /// The commits since its cursor, if they can be replayed.
    pub fn replay<'a>(
        &self,
        buffer: &'a ReplayBuffer,
    ) -> Option<impl Iterator<Item = &'a Arc<Commit>> + Clone + use<'a>> {
        buffer.replay(self.after, self.held.len())
    }

    /// Its cursor, if this node brought the stream there.
    pub fn resumes_from(&self) -> Option<Cursor> {
        self.after.filter(|_| !self.is_first)
    }

    /// False if all its grants hold. The commits since its cursor then have its receipts too.
    pub fn needs_grants(&self) -> bool {
        let holds = |held: &Held| held.clean_grant().is_some();
        self.resumes_from().is_none() || self.held.is_empty() || !self.held.iter().all(holds)
    }

    /// As far as is known before it is reviewed.
    pub fn only_updates_views(&self) -> bool {
        !self.needs_grants() && self.held.iter().any(|held| held.view.is_some())
    }

    pub fn retried(self) -> Self {
        Self { retries: self.retries.saturating_add(1), ..self }
    }

    /// Has this query granted and read whole, if it was to get a partial resync. Returns whether it was.
    pub fn forget_dirty(&mut self, query: usize) -> bool {
        let is_dirty =
            |held: &Held| matches!(held.basis, Basis::Grant(_, DirtyKeys::Values(_))) && held.clean_grant().is_none();
        let held = self.held.iter_mut().find(|held| held.query.number == query && is_dirty(held));
        held.map(Held::forget_scope).is_some()
    }

    /// Falls back on hashes. If the client sent none, it is told to.
    pub fn without_replay(mut self) -> Option<Self> {
        let lacks_hashes = self.held.iter().any(|held| matches!(held.basis, Basis::Tag(_)) && held.digest.is_none());
        if (lacks_hashes && self.is_first && self.owed.is_none()) || !self.subscriber.request.follows {
            self.subscriber
                .fail(&ErrorCode::CursorExpired.because("this node cannot replay from that cursor: send hashes"));
            return None;
        }
        self.held.iter_mut().for_each(Held::forget_scope);
        if self.owed.is_some() {
            self.held.iter_mut().for_each(|held| held.view = None);
        }
        Some(Self { after: None, owed: None, ..self })
    }
}
