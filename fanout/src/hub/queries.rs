//! Changes to the queries of an open stream.

use std::fmt;

use super::slot::Slot;
use super::streams::{StreamId, Streams};
use super::{Hub, State};
use crate::error::{ApiError, Code};
use crate::joins::{Held, Ticket};
use crate::subscriber::Query;

pub const MAX_QUERIES: usize = 1000;

/// A stream and its secret.
#[derive(Clone, Copy)]
pub struct StreamName(pub StreamId, pub u128);

impl StreamName {
    pub fn parse(text: &str) -> Option<Self> {
        let (id, secret) = text.split_once('-')?;
        Some(Self(StreamId(u64::from_str_radix(id, 16).ok()?), u128::from_str_radix(secret, 16).ok()?))
    }
}

impl fmt::Display for StreamName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:x}-{:x}", self.0.0, self.1)
    }
}

impl Hub {
    /// The queries in `added` are numbered from `first`. Their rows come in one frame, on the stream.
    pub fn change_queries(
        &self,
        StreamName(id, secret): StreamName,
        user: &str,
        first: usize,
        added: Vec<Held>,
        dropped: &[usize],
    ) -> Result<(), ApiError> {
        let State { streams, history, .. } = &mut *self.lock();
        let stream = streams.all.get_mut(&id).filter(|stream| {
            let request = &stream.subscriber.request;
            request.secret == secret && request.caller.identity.user == user && !stream.subscriber.outbox.has_ended()
        });
        let stream = stream.ok_or_else(|| Code::UnknownStream.because("this node does not have that stream"))?;
        if first != stream.next_query {
            let message = format!("the stream's next query has the number {}, not {first}", stream.next_query);
            return Err(Code::OutOfOrder.because(message));
        }
        let is_dropped = |query: &Query| dropped.binary_search(&query.number).is_ok();
        if stream.slots.iter().filter(|slot| !is_dropped(&slot.query)).count() + added.len() > MAX_QUERIES {
            return Err(Code::TooLarge.because(format!("a stream has at most {MAX_QUERIES} queries")));
        }

        let lost = stream.slots.extract_if(.., |slot| is_dropped(&slot.query));
        let has_lost = lost.map(|mut slot| slot.clear(id, &mut streams.routes)).count() > 0;
        stream.next_query += added.len();
        stream.added.retain(|held| !is_dropped(&held.query));
        stream.deferred.retain(|held| !is_dropped(&held.query));
        stream.slots.extend(added.iter().map(|held| Slot::new(held.query.clone())));
        stream.added.extend(added.into_iter().map(|held| Held { is_new: true, ..held }));
        if !stream.added.is_empty() {
            streams.suspend_after(id, history.head());
        } else if stream.is_live && has_lost {
            streams.seat(id);
        }
        Ok(())
    }
}

impl Streams {
    /// Takes a query off a ticket, with those like it, if the stream can go on without them.
    pub(super) fn defer(&mut self, ticket: &mut Ticket, query: usize) -> bool {
        let locked = ticket.held.iter().find(|held| held.query.number == query && held.is_new && ticket.owed.is_none());
        let Some((locked, stream)) = locked.map(|held| held.query.clone()).zip(self.all.get_mut(&ticket.id)) else {
            return false;
        };
        let is_like = |held: &mut Held| held.is_new && held.query.subscription.is_like(&locked.subscription);
        stream.deferred.extend(ticket.held.extract_if(.., is_like).map(|mut held| {
            held.forget_scope();
            held
        }));
        true
    }

    /// Gives a ticket the queries that its stream has now.
    pub(super) fn take_changes(&mut self, ticket: &mut Ticket) {
        let Some(stream) = self.all.get_mut(&ticket.id) else { return };
        ticket.held.retain(|held| stream.place(held.query.number).is_some());
        ticket.held.append(&mut stream.added);
    }
}
