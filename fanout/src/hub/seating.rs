//! What presence needs of the hub: which streams are in which rooms, and a way onto them that access still governs.

use std::collections::BTreeMap;
use std::time::SystemTime;

use bytes::Bytes;

use super::streams::Streams;
use super::{Hub, StreamId};
use crate::presence::Notice;

/// A stream's time between one join and the next, during which its grants hold.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub stream: StreamId,
    number: u64,
}

impl Hub {
    /// Gives a function that sends one event, unless the term is over. Rows wait for as long as it is held.
    pub fn beside_rows(&self) -> impl Fn(Term, &[Bytes]) -> bool {
        let (state, now) = (self.lock(), SystemTime::now());
        move |term, pieces| {
            let stream = state.streams.all.get(&term.stream).filter(|it| it.is_live && it.terms == term.number);
            let Some(subscriber) = stream.map(|it| &it.subscriber).filter(|it| it.request.caller.check(now).is_ok())
            else {
                return false;
            };
            pieces.iter().for_each(|piece| subscriber.outbox.push(piece.clone()));
            subscriber.outbox.flush();
            true
        }
    }
}

impl Streams {
    /// Call it as a stream goes live, or loses a query while it is.
    pub(super) fn seat(&mut self, id: StreamId) {
        let Some(stream) = self.all.get_mut(&id) else { return };
        let rooms = stream.slots.iter().filter_map(|slot| Some((slot.query.number, slot.room()?.clone())));
        let rooms: BTreeMap<_, _> = rooms.collect();
        if stream.terms > 0 || !rooms.is_empty() {
            stream.terms += 1;
            let (term, subscriber) = (Term { stream: id, number: stream.terms }, stream.subscriber.clone());
            drop(self.notices.send(Notice::Live { term, subscriber, rooms }));
        }
    }
}
