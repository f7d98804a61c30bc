//! The open streams, and which of them are live.

use std::collections::HashMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::mpsc;

use super::slot::{AllRoutes, Slot};
use crate::error::ApiError;
use crate::joins::{Held, Queue, Ticket};
use crate::log::Cursor;
use crate::presence::Notice;
use crate::subscriber::Subscriber;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(pub u64);

/// A stream, and the number of one of its queries.
pub type Member = (StreamId, usize);

pub struct Streams {
    pub all: FxHashMap<StreamId, Stream>,
    pub routes: AllRoutes,
    /// Live streams, by user and then client.
    authors: HashMap<String, HashMap<String, Vec<StreamId>>>,
    joins: Queue,
    pub notices: mpsc::UnboundedSender<Notice>,
    next: u64,
    /// The count of ticks.
    pub seconds: u64,
}

pub struct Stream {
    pub subscriber: Arc<Subscriber>,
    /// It is sent no commit while it waits for a join.
    pub is_live: bool,
    /// In the order of their numbers.
    pub slots: Vec<Slot>,
    pub next_query: usize,
    /// The queries that no join has taken up yet.
    pub added: Vec<Held>,
    /// Those of them that met a lock. They are tried again at the next tick, and the stream goes on meanwhile.
    pub deferred: Vec<Held>,
    /// The tick at which it was opened.
    pub opened: u64,
    /// For a guest: whether the link has given any of its queries a row, or a parent to look under.
    pub is_link_matched: bool,
    /// The outbox's count of writes, and the seconds that it has stood there.
    pub writes: u64,
    pub quiet_seconds: u32,
    /// How often it has gone live since it first had a room.
    pub terms: u64,
}

impl Stream {
    /// Where the query with this number is among the slots.
    pub fn place(&self, query: usize) -> Option<usize> {
        self.slots.binary_search_by_key(&query, |slot| slot.query.number).ok()
    }
}

impl Streams {
    pub fn new(joins: Queue, notices: mpsc::UnboundedSender<Notice>) -> Self {
        let (all, routes) = (FxHashMap::default(), AllRoutes::default());
        Self { all, routes, authors: HashMap::new(), joins, notices, next: 0, seconds: 0 }
    }

    pub fn open(&mut self, subscriber: Arc<Subscriber>, held: &[Held]) -> StreamId {
        self.next += 1;
        let stream = Stream {
            subscriber,
            is_live: false,
            slots: held.iter().map(|held| Slot::new(held.query.clone())).collect(),
            next_query: held.len(),
            added: Vec::new(),
            deferred: Vec::new(),
            opened: self.seconds,
            is_link_matched: false,
            writes: 0,
            quiet_seconds: 0,
            terms: 0,
        };
        self.all.insert(StreamId(self.next), stream);
        StreamId(self.next)
    }

    pub fn join(&self, ticket: Ticket) {
        self.joins.submit(ticket);
    }

    pub fn join_without_replay(&self, ticket: Ticket) {
        ticket.without_replay().into_iter().for_each(|ticket| self.join(ticket));
    }

    /// Starts routing to a stream that is current.
    pub fn go_live(&mut self, Ticket { id, held, after, .. }: Ticket) {
        let Some(stream) = self.all.get_mut(&id) else { return };
        for held in held {
            let Some(place) = stream.place(held.query.number) else { continue };
            stream.slots[place].route(id, held, &mut self.routes, stream.subscriber.account());
        }
        stream.is_live = true;
        if let Some((user, client)) = stream.subscriber.request.author() {
            self.authors.entry(user.to_owned()).or_default().entry(client.to_owned()).or_default().push(id);
        }
        if stream.added.is_empty() { self.seat(id) } else { self.suspend_after(id, after) }
    }

    pub fn of_author(&self, (user, client): (&str, &str)) -> &[StreamId] {
        self.authors.get(user).and_then(|clients| clients.get(client)).map_or(&[], Vec::as_slice)
    }

    /// Sends a stream nothing until it has joined again, from the rows that it holds now.
    pub fn suspend(&mut self, id: StreamId) {
        self.suspend_after(id, None);
    }

    /// The same, but the queries whose grants still hold replay from `after`.
    pub fn suspend_after(&mut self, id: StreamId, after: Option<Cursor>) {
        let Some(Stream { is_live: true, slots, subscriber, .. }) = self.all.get(&id) else { return };
        let held = slots.iter().filter_map(|slot| slot.held(&self.routes)).collect();
        let ticket = Ticket::new(id, subscriber.clone(), held, after);
        self.silence(id);
        self.join(Ticket { is_first: false, ..ticket });
    }

    pub fn fail(&mut self, id: StreamId, error: &ApiError) {
        self.silence(id);
        if let Some(stream) = self.all.get(&id) {
            stream.subscriber.fail(error);
        }
    }

    pub fn close(&mut self, id: StreamId) -> Option<Arc<Subscriber>> {
        self.silence(id);
        let mut stream = self.all.remove(&id)?;
        stream.slots.iter_mut().for_each(|slot| slot.clear(id, &mut self.routes));
        Some(stream.subscriber)
    }

    pub fn ids(&self) -> Vec<StreamId> {
        self.all.keys().copied().collect()
    }

    fn silence(&mut self, id: StreamId) {
        let Some(stream) = self.all.get_mut(&id).filter(|stream| stream.is_live) else { return };
        stream.is_live = false;
        if stream.terms > 0 {
            drop(self.notices.send(Notice::NotLive(id)));
        }
        if let Some((user, client)) = stream.subscriber.request.author()
            && let Some(clients) = self.authors.get_mut(user)
            && let Some(streams) = clients.get_mut(client)
        {
            streams.retain(|other| *other != id);
            if streams.is_empty() {
                clients.remove(client);
            }
            if clients.is_empty() {
                self.authors.remove(user);
            }
        }
    }
}
