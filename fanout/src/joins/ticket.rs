//! A stream's place in the queue for a join.

use std::sync::Arc;
use std::time::Duration;

use shiprel::amendment::Doubts;
use shiprel::digest::Digest;
use shiprel::rpc::{Grant, Questions};
use tokio::sync::mpsc;

use crate::error::Code;
use crate::hub::{Answers, Frame, StreamId};
use crate::log::Cursor;
use crate::subscriber::{Query, Subscriber};

const MAX_SETBACK_DELAY: Duration = Duration::from_millis(250);

pub struct Ticket {
    pub id: StreamId,
    pub subscriber: Arc<Subscriber>,
    /// One for each query, in the order of their numbers.
    pub held: Vec<Held>,
    /// Where to replay from, for the queries that have a basis.
    pub after: Option<Cursor>,
    /// Nothing has been sent yet, so `held` is the client's own account.
    pub is_first: bool,
    /// What brings the client up to `after`, once its questions are answered.
    pub owed: Option<Frame>,
    /// How many joins in a row came to nothing.
    pub setbacks: u32,
}

/// What a client has of one query.
pub struct Held {
    pub query: Arc<Query>,
    pub basis: Basis,
    pub digest: Option<Arc<Digest>>,
    pub answers: Arc<Answers>,
}

/// What is known of the scope that a client's rows came from.
pub enum Basis {
    /// The rows are read again.
    Nothing,
    /// They are replayed to, if Postgres grants a scope with this tag. It answers the questions too.
    Tag(Questions),
    /// They are replayed to. Postgres is asked only about the doubts, if there are any.
    Grant(Arc<Grant>, Doubts),
}

impl Held {
    pub fn new(query: Arc<Query>, basis: Basis, digest: Option<Arc<Digest>>) -> Self {
        Self { query, basis, digest, answers: Arc::default() }
    }

    /// Has the rows read again.
    pub fn forget_scope(&mut self) {
        (self.basis, self.answers) = (Basis::Nothing, Arc::default());
    }

    /// Its grant, if Postgres need not be asked about that.
    pub fn undoubted(&self) -> Option<&Arc<Grant>> {
        match &self.basis {
            Basis::Grant(grant, doubts) if *doubts == Doubts::NONE => Some(grant),
            _ => None,
        }
    }
}

impl Ticket {
    pub fn new(id: StreamId, subscriber: Arc<Subscriber>, held: Vec<Held>, after: Option<Cursor>) -> Self {
        Self { id, subscriber, held, after, is_first: true, owed: None, setbacks: 0 }
    }

    /// Its cursor, if this node brought the stream there.
    pub fn resumes_from(&self) -> Option<Cursor> {
        self.after.filter(|_| !self.is_first)
    }

    pub fn set_back(self) -> Self {
        Self { setbacks: self.setbacks.saturating_add(1), ..self }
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
pub struct Queue(mpsc::UnboundedSender<Ticket>);

pub fn queue() -> (Queue, mpsc::UnboundedReceiver<Ticket>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Queue(sender), receiver)
}

impl Queue {
    pub fn submit(&self, ticket: Ticket) {
        let queue = self.0.clone();
        if ticket.setbacks <= 1 && ticket.subscriber.outbox.waiting_bytes() == 0 {
            return drop(queue.send(ticket));
        }
        tokio::spawn(async move {
            // What overtook it may stay invisible for long, as while a standby is away.
            if ticket.setbacks > 1 {
                tokio::time::sleep(MAX_SETBACK_DELAY.min(Duration::from_millis(2) * ticket.setbacks)).await;
            }
            ticket.subscriber.outbox.drained().await;
            drop(queue.send(ticket));
        });
    }
}
