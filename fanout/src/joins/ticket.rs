//! A stream's place in the queue for a join.

use std::sync::Arc;
use std::time::Duration;

use shiprel::access::{DirtyKeys, Grant};
use shiprel::protocol::digest::Digest;
use shiprel::protocol::rpc::Questions;

use crate::budget::Charge;
use crate::error::Code;
use crate::fair_queue::{FairQueue, Turn};
use crate::hub::{Answers, Frame, StreamId};
use crate::log::Cursor;
use crate::subscriber::{Query, Subscriber};

const MAX_DELAY_MS: u32 = 250;
/// A stream whose queries take more than this shares no snapshot.
const LARGE_BYTES: usize = 256 << 10;

pub struct Ticket {
    pub id: StreamId,
    pub subscriber: Arc<Subscriber>,
    /// One for each query.
    pub held: Vec<Held>,
    /// Where to replay from, for the queries that have a basis.
    pub after: Option<Cursor>,
    /// Nothing has been sent yet, so `held` is the client's own account.
    pub is_first: bool,
    /// What brings the client up to `after`, once its questions are answered.
    pub owed: Option<Frame>,
    /// How many joins in a row came to nothing.
    pub setbacks: u32,
    /// How many in a row met a lock.
    pub lock_waits: u32,
    /// Its grants take too long for others to wait.
    pub is_slow: bool,
    /// For its latest grants, until they have routes.
    pub charge: Option<Charge>,
}

/// What a client has of one query.
pub struct Held {
    pub query: Arc<Query>,
    pub basis: Basis,
    pub digest: Option<Arc<Digest>>,
    pub answers: Arc<Answers>,
    /// It was added to an open stream, which has sent nothing about it yet.
    pub is_new: bool,
}

/// What is known of the scope that a client's rows came from.
pub enum Basis {
    /// The rows are read again.
    Nothing,
    /// They are replayed to, if Postgres grants a scope with this tag. It answers the questions too.
    Tag(Questions),
    /// They are replayed to. Postgres is asked only about the dirty keys, if there are any.
    Grant(Arc<Grant>, DirtyKeys),
}

impl Held {
    pub fn new(query: Arc<Query>, basis: Basis, digest: Option<Arc<Digest>>) -> Self {
        Self { query, basis, digest, answers: Arc::default(), is_new: false }
    }

    /// Has the rows read again.
    pub fn forget_scope(&mut self) {
        (self.basis, self.answers) = (Basis::Nothing, Arc::default());
    }

    /// Its grant, if Postgres need not be asked about that.
    pub fn undoubted(&self) -> Option<&Arc<Grant>> {
        match &self.basis {
            Basis::Grant(grant, dirty_keys) if *dirty_keys == DirtyKeys::NONE => Some(grant),
            _ => None,
        }
    }
}

impl Ticket {
    pub fn new(id: StreamId, subscriber: Arc<Subscriber>, held: Vec<Held>, after: Option<Cursor>) -> Self {
        Self {
            id,
            subscriber,
            held,
            after,
            is_first: true,
            owed: None,
            setbacks: 0,
            lock_waits: 0,
            is_slow: false,
            charge: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.subscriber.outbox.has_ended()
    }

    fn can_share(&self) -> bool {
        !self.is_slow && self.held.iter().map(|held| held.query.size_bytes()).sum::<usize>() <= LARGE_BYTES
    }

    /// A lock may be held for long, and what overtook it may stay invisible, as while a standby is away.
    fn delay(&self) -> Duration {
        let after_setbacks = if self.setbacks > 1 { self.setbacks.saturating_mul(2) } else { 0 };
        let after_locks = if self.lock_waits > 0 { 2_u32.saturating_pow(self.lock_waits) } else { 0 };
        Duration::from_millis(after_setbacks.max(after_locks).min(MAX_DELAY_MS).into())
    }

    /// Its cursor, if this node brought the stream there.
    pub fn resumes_from(&self) -> Option<Cursor> {
        self.after.filter(|_| !self.is_first)
    }

    pub fn set_back(self) -> Self {
        Self { setbacks: self.setbacks.saturating_add(1), ..self }
    }

    /// Has this query granted and read whole, if it was to be amended. Returns whether it was.
    pub fn forget_doubted(&mut self, query: usize) -> bool {
        let is_doubted =
            |held: &Held| matches!(held.basis, Basis::Grant(_, DirtyKeys::Values(_))) && held.undoubted().is_none();
        let held = self.held.iter_mut().find(|held| held.query.number == query && is_doubted(held));
        held.map(Held::forget_scope).is_some()
    }

    /// Falls back on hashes. If the client sent none, it is told to.
    pub fn without_replay(mut self) -> Option<Self> {
        let lacks_hashes = self.held.iter().any(|held| matches!(held.basis, Basis::Tag(_)) && held.digest.is_none());
        if (lacks_hashes && self.is_first && self.owed.is_none()) || !self.subscriber.request.follows {
            self.subscriber.fail(&Code::CursorExpired.because("this node cannot replay from that cursor: send hashes"));
            return None;
        }
        self.held.iter_mut().for_each(Held::forget_scope);
        Some(Self { after: None, owed: None, ..self })
    }
}

/// It has at most one ticket per stream, so the limit on streams bounds it.
#[derive(Clone)]
pub struct Queue(Arc<FairQueue<Ticket>>);

impl Queue {
    pub fn new(workers: usize) -> Self {
        Self(Arc::new(FairQueue::new(workers)))
    }

    pub fn submit(&self, ticket: Ticket) {
        let delay = ticket.delay();
        if delay.is_zero() && ticket.subscriber.outbox.waiting_bytes() == 0 {
            return self.push(ticket);
        }
        let queue = self.clone();
        tokio::spawn(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            ticket.subscriber.outbox.drained().await;
            queue.push(ticket);
        });
    }

    /// Up to `most` tickets that can share a snapshot.
    pub(super) async fn take(&self, most: usize) -> (Vec<Ticket>, Turn<'_, Ticket>) {
        self.0.take(|batch, next| batch.len() < most && batch[0].can_share() && next.can_share()).await
    }

    fn push(&self, ticket: Ticket) {
        let subscriber = ticket.subscriber.clone();
        self.0.push(subscriber.user(), ticket);
    }
}
