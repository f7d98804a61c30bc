//! One `refresh` query of one stream: what its client holds, and which results it may be sent.
//!
//! Positions are those of commits, by `seq`.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use shiprel::access::{Grant, Refresh};
use shiprel::log::commit::Effects;
use shiprel::protocol::digest::Digest;
use shiprel::protocol::messages::ResultState;

use super::pacing::Paid;
use super::update::{Ranked, Update};
use crate::engine::output::events;
use crate::engine::output::subscriber::{Query, Subscriber};
use crate::engine::position::{Commit, Cursor};
use crate::engine::replay_buffer::ReplayBuffer;
use crate::engine::resync::validity::invalidates;
use crate::engine::stream_id::StreamId;
use crate::engine::timestamp::Timestamp;

pub struct Reader {
    pub stream: StreamId,
    pub subscriber: Arc<Subscriber>,
    pub query: Arc<Query>,
    pub grant: Arc<Grant>,
    pub refresh: Arc<Refresh>,
    /// Another query replaces it, and has no grant yet.
    pub is_replaced: bool,
    pub offer: Option<Offer>,
    pub pace: Pace,
    client: Client,
    /// The grant is known to hold from here on, up to the first of the commits that have `broken` it.
    granted: u64,
    broken: Option<RangeInclusive<u64>>,
    /// No result from before here may be sent: the client has had a later one, or has lost access since.
    floor: u64,
    /// The last commit that may change the result, and the last that the client's result has.
    changed: u64,
    covered: u64,
    /// The time of the first commit that the client's result lacks.
    pub stale_since: Option<Timestamp>,
}

/// What the client has.
#[derive(Default)]
struct Client {
    rows: Option<Arc<Ranked>>,
    /// Of the rows that it came with.
    digest: Option<Arc<Digest>>,
    /// This query has had its `scope` event.
    has_scope: bool,
    /// The numbers of the queries that this one replaces. Their rows are shown until it has.
    replaced: Vec<usize>,
    told: Option<ResultState>,
    is_withdrawn: bool,
}

/// A reader's place in the order of reruns.
#[derive(Default)]
pub struct Pace {
    /// The rerun that it waits for.
    pub run: Option<u64>,
    /// The first rerun that began after it came, and the last whose result it was offered.
    pub first_run: u64,
    pub last_run: u64,
    /// What its last rerun took, and until when it rests after that.
    pub cost: Option<Duration>,
    pub rest: Paid,
    /// When the clock calls for a rerun, and whether it has.
    pub timer: Option<Timestamp>,
    pub is_due: bool,
    /// It waits for that timer, after a failure.
    pub is_paused: bool,
}

/// A result that waits for the stream to reach its barrier.
pub struct Offer {
    pub update: Update,
    pub barrier: Cursor,
    /// It is what the query returned at this commit.
    pub position: u64,
    /// The time of the commit after that.
    pub stale_since: Timestamp,
    /// The access that it was read with.
    pub refresh: Arc<Refresh>,
    pub expires: Option<i64>,
    /// When the clock calls for the next.
    pub due: Option<Timestamp>,
}

impl Reader {
    /// Its grant holds at `position`.
    pub fn new(
        (stream, subscriber): (StreamId, Arc<Subscriber>),
        query: Arc<Query>,
        (grant, refresh): (Arc<Grant>, Arc<Refresh>),
        digest: Option<Arc<Digest>>,
        position: Cursor,
    ) -> Self {
        Self {
            stream,
            subscriber,
            query,
            grant,
            refresh,
            is_replaced: false,
            offer: None,
            pace: Pace::default(),
            client: Client { digest, ..Client::default() },
            granted: position.seq,
            broken: None,
            floor: position.seq,
            changed: position.seq,
            covered: 0,
            stale_since: Some(position.timestamp()),
        }
    }

    pub fn is_current(&self) -> bool {
        self.has_result() && self.covered >= self.changed
    }

    pub fn last_change(&self) -> u64 {
        self.changed
    }

    pub fn has_result(&self) -> bool {
        self.client.has_scope && self.client.rows.is_some()
    }

    pub fn wants_rerun(&self) -> bool {
        let is_busy = self.is_replaced || self.offer.is_some() || self.pace.run.is_some() || self.pace.is_paused;
        !is_busy && (self.pace.is_due || !self.is_current())
    }

    /// What an update starts from. A client is not asked to follow rows through two replacements.
    pub fn held(&self) -> (Option<&Arc<Ranked>>, Option<&Digest>) {
        let Client { rows, digest, replaced, .. } = &self.client;
        if replaced.len() > 1 { (None, None) } else { (rows.as_ref(), digest.as_deref()) }
    }

    /// Its rows, if they are what anybody with its `sharing` would read at `head`, the latest commit.
    pub fn shareable(&self, head: Cursor) -> Option<&Arc<Ranked>> {
        let holds = self.broken.is_none() && self.granted <= head.seq && !has_expired(self.grant.expires, head);
        // A stream also ends when commits may be missed.
        let is_kept = !self.is_replaced && !self.subscriber.outbox.has_ended();
        self.client.rows.as_ref().filter(|_| holds && is_kept && self.is_current() && !self.pace.is_due)
    }

    pub fn may_go_to(&self, position: u64) -> bool {
        position >= self.floor && self.offer.is_none() && !self.is_replaced
    }

    pub fn was_granted_at(&self, position: u64) -> bool {
        self.granted <= position && self.broken.as_ref().is_none_or(|broken| position < *broken.start())
    }
}

/// What commits do to it.
impl Reader {
    pub fn note_change(&mut self, at: Cursor) {
        self.changed = self.changed.max(at.seq);
        self.stale_since.get_or_insert(at.timestamp());
    }

    pub fn note_loss(&mut self, at: Cursor) {
        self.note_change(at);
        self.floor = self.floor.max(at.seq);
        self.offer = None;
        let client = &mut self.client;
        (client.rows, client.digest, client.has_scope, client.is_withdrawn) = (None, None, false, true);
    }

    pub fn note_break(&mut self, seq: u64) {
        let (first, last) = self.broken.take().map_or((seq, seq), RangeInclusive::into_inner);
        self.broken = Some(first.min(seq)..=last.max(seq));
    }

    /// For a commit that its routes did not see.
    pub fn note(&mut self, commit: &Commit) {
        if invalidates(commit, &self.grant) {
            self.note_break(commit.cursor.seq);
        }
        if loses(&commit.effects, &self.refresh) {
            self.note_loss(commit.cursor);
        } else if changes(&commit.effects, &self.refresh) {
            self.note_change(commit.cursor);
        }
    }

    /// Anything may have changed with no trace in the log.
    pub fn distrust(&mut self, head: Cursor) {
        self.note_break(head.seq);
        self.outdate(head);
        self.offer = None;
    }

    /// Takes the grant that holds at `position`, for this query or for the one that replaces it.
    pub fn regrant(&mut self, query: &Arc<Query>, (grant, refresh): (Arc<Grant>, Arc<Refresh>), position: Cursor) {
        let (is_broken, is_expired) = (self.is_broken_at(position), has_expired(self.grant.expires, position));
        if (is_broken || is_expired || self.refresh.access != refresh.access) && self.refresh.is_lost_to(&refresh) {
            self.note_loss(position);
        }
        let is_other = self.refresh != refresh || self.grant.scope != grant.scope;
        if is_other || is_expired || self.is_replaced {
            self.outdate(position);
        }
        if is_other || is_expired || is_broken {
            self.granted = position.seq;
        }
        let later = |broken: RangeInclusive<u64>| *broken.start().max(&(position.seq + 1))..=*broken.end();
        self.broken = self.broken.take().map(later).filter(|broken| !broken.is_empty());
        if std::mem::take(&mut self.is_replaced) {
            self.client.replaced.push(self.query.number);
            (self.client.has_scope, self.client.told) = (false, self.client.told.filter(|_| self.client.is_withdrawn));
        }
        (self.query, self.grant, self.refresh) = (query.clone(), grant, refresh);
    }

    /// Has the next query take over its rows.
    pub fn replace(&mut self, number: usize) {
        if std::mem::replace(&mut self.is_replaced, true) {
            self.client.replaced.push(number);
        }
        self.offer = None;
    }

    fn outdate(&mut self, at: Cursor) {
        self.note_change(at);
        self.covered = 0;
    }

    fn is_broken_at(&self, position: Cursor) -> bool {
        self.broken.as_ref().is_some_and(|broken| *broken.start() <= position.seq)
    }
}

/// What its client is sent.
impl Reader {
    /// Queues the events for a frame that ends at `position`, and returns whether there were any. When it sends a
    /// result, it sets `due` to the time of the next.
    pub fn push_news(&mut self, position: Cursor, log: &ReplayBuffer, due: &mut Option<Option<Timestamp>>) -> bool {
        let has_withdrawn = self.client.is_withdrawn && self.tell(false);
        let offer = self.offer.take_if(|offer| offer.barrier.seq <= position.seq);
        let mut has_rows = false;
        if let Some(offer) = offer.filter(|offer| self.may_have(offer, log)) {
            *due = Some(offer.due);
            has_rows = self.push_result(offer, position);
        }
        self.tell(has_rows) || has_withdrawn
    }

    pub fn has_state_to_tell(&self) -> bool {
        self.state().is_some_and(|state| self.client.told != Some(state))
    }

    fn state(&self) -> Option<ResultState> {
        match self.has_result() {
            true if self.is_current() => Some(ResultState::Current),
            true => Some(ResultState::Refreshing),
            false => self.client.is_withdrawn.then_some(ResultState::Withdrawn),
        }
    }

    /// Whether the user still has all the access that the result was read with, and has had it since.
    fn may_have(&self, offer: &Offer, log: &ReplayBuffer) -> bool {
        let is_kept = || {
            let since = log.replay(Some(offer.barrier), 1);
            (offer.refresh.access == self.refresh.access || !offer.refresh.is_lost_to(&self.refresh))
                && since.is_some_and(|mut since| !since.any(|commit| loses(&commit.effects, &offer.refresh)))
        };
        offer.update.rows.table.scope == self.grant.scope && (offer.refresh == self.refresh || is_kept())
    }

    fn push_result(&mut self, offer: Offer, position: Cursor) -> bool {
        let Update { rows, clear, chunks } = offer.update;
        let clear = clear.or_else(|| (!self.client.has_scope).then(|| (1, Vec::new())));
        if let Some((buckets, clear)) = &clear {
            self.subscriber.outbox.push(events::scope(self.query.number, &self.grant.scope, *buckets, clear));
        }
        self.subscriber.push_rows(&self.query, &chunks);
        self.client = Client { rows: Some(rows), has_scope: true, told: self.client.told, ..Client::default() };
        let is_alike = offer.refresh.sharing == self.refresh.sharing && !has_expired(offer.expires, position);
        (self.floor, self.covered) = (offer.position, if is_alike { offer.position } else { 0 });
        self.stale_since = (!self.is_current()).then_some(offer.stale_since);
        clear.is_some() || !chunks.is_empty()
    }

    fn tell(&mut self, is_forced: bool) -> bool {
        let Some(state) = self.state() else { return false };
        let is_news = self.client.told.replace(state) != Some(state) || is_forced;
        if is_news {
            for query in self.client.replaced.drain(..).chain([self.query.number]) {
                self.subscriber.outbox.push(events::state(query, state));
            }
        }
        is_news
    }
}

pub fn has_expired(expires: Option<i64>, at: Cursor) -> bool {
    expires.is_some_and(|expires| at.time.cast_signed() >= expires)
}

/// Whether the commit may change the result.
pub fn changes(effects: &Effects, refresh: &Refresh) -> bool {
    effects.redeclared
        || refresh.reads.iter().any(|read| {
            effects.is_reset(read.shape, &read.guard) || effects.changes.iter().any(|it| read.is_affected_by(it))
        })
}

/// Whether the commit may hide a row that the result was made from.
pub fn loses(effects: &Effects, refresh: &Refresh) -> bool {
    let is_reset = || {
        refresh.reads.iter().any(|read| effects.is_reset(read.shape, &read.guard) && refresh.may_be_lost_in(read.shape))
    };
    !refresh.access.is_empty()
        && ((effects.has_resets() && is_reset()) || effects.changes.iter().any(|change| refresh.is_lost_by(change)))
}
