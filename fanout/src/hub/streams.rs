//! The open streams, and the routes of those that are live.

use std::collections::HashMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use shiprel::digest::Digest;
use shiprel::rpc::{Grant, Scope, Tripwire};
use tokio::sync::mpsc;

use super::delta::Answers;
use super::routes::{RouteId, Routes};
use crate::error::ApiError;
use crate::joins::{Held, Queue, Ticket};
use crate::log::Cursor;
use crate::presence::Notice;
use crate::subscriber::Subscriber;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(pub u64);

/// A stream, and the position of one of its queries.
pub type Member = (StreamId, usize);

/// What the members of a scope have in common.
#[derive(Default)]
pub struct Shared {
    /// Of the rows that they hold. It is unknown while all of them came by replay.
    pub digest: Option<Arc<Digest>>,
    pub answers: Arc<Answers>,
}

pub struct Streams {
    pub all: FxHashMap<StreamId, Stream>,
    pub scopes: Routes<Scope, Member, Shared>,
    pub tripwires: Routes<Tripwire, Member>,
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
    /// Nothing while it waits for a join.
    live: Option<Live>,
    /// The outbox's count of writes, and the seconds that it has stood there.
    pub writes: u64,
    pub quiet_seconds: u32,
    /// How often it has gone live since it first had a room.
    pub terms: u64,
}

struct Live {
    scopes: Vec<RouteId>,
    /// Each with the query that it guards.
    tripwires: Vec<(RouteId, usize)>,
}

impl Stream {
    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }
}

impl Streams {
    pub fn new(joins: Queue, notices: mpsc::UnboundedSender<Notice>) -> Self {
        let (scopes, tripwires) = (Routes::default(), Routes::default());
        Self {
            all: FxHashMap::default(),
            scopes,
            tripwires,
            authors: HashMap::new(),
            joins,
            notices,
            next: 0,
            seconds: 0,
        }
    }

    pub fn open(&mut self, subscriber: Arc<Subscriber>) -> StreamId {
        self.next += 1;
        self.all.insert(StreamId(self.next), Stream { subscriber, live: None, writes: 0, quiet_seconds: 0, terms: 0 });
        StreamId(self.next)
    }

    pub fn join(&self, ticket: Ticket) {
        self.joins.submit(ticket);
    }

    pub fn join_without_replay(&self, ticket: Ticket) {
        ticket.without_replay().into_iter().for_each(|ticket| self.join(ticket));
    }

    /// Starts routing to a stream that is current.
    pub fn go_live(&mut self, Ticket { id, held, .. }: Ticket, grants: Vec<Grant>) {
        self.seat(id, &grants);
        let Some(stream) = self.all.get_mut(&id) else { return };
        let live = stream.live.insert(Live { scopes: Vec::new(), tripwires: Vec::new() });
        for (query, (grant, held)) in grants.into_iter().zip(held).enumerate() {
            let scope = self.scopes.add(grant.scope, (id, query));
            let shared = &mut self.scopes[scope].shared;
            *shared = Shared { digest: held.digest.or(shared.digest.take()), answers: held.answers };
            live.scopes.push(scope);
            live.tripwires
                .extend(grant.tripwires.into_iter().map(|wire| (self.tripwires.add(wire, (id, query)), query)));
        }
        if let Some((user, client)) = stream.subscriber.request.author() {
            self.authors.entry(user.to_owned()).or_default().entry(client.to_owned()).or_default().push(id);
        }
    }

    pub fn of_author(&self, (user, client): (&str, &str)) -> &[StreamId] {
        self.authors.get(user).and_then(|clients| clients.get(client)).map_or(&[], Vec::as_slice)
    }

    /// Stops routing to a stream until it has joined again, from the rows that it holds now.
    pub fn suspend(&mut self, id: StreamId) {
        self.suspend_after(id, None, |_| true);
    }

    /// The same, but only the queries that `is_void` are read again. The rest replay from `after`.
    pub fn suspend_after(&mut self, id: StreamId, after: Option<Cursor>, is_void: impl Fn(usize) -> bool) {
        let Some(Stream { live: Some(live), subscriber, .. }) = self.all.get(&id) else { return };
        let held = |(query, &scope): (usize, &RouteId)| {
            let route = &self.scopes[scope];
            let held = Held { digest: route.shared.digest.clone(), ..Held::default() };
            if after.is_none() || is_void(query) {
                return held;
            }
            Held { tag: Some(route.key.tag()), answers: route.shared.answers.clone(), ..held }
        };
        let ticket = Ticket::new(id, subscriber.clone(), live.scopes.iter().enumerate().map(held).collect(), after);
        self.unroute(id);
        self.join(Ticket { is_first: false, ..ticket });
    }

    pub fn fail(&mut self, id: StreamId, error: &ApiError) {
        self.unroute(id);
        if let Some(stream) = self.all.get(&id) {
            stream.subscriber.fail(error);
        }
    }

    pub fn close(&mut self, id: StreamId) -> Option<Arc<Subscriber>> {
        self.unroute(id);
        self.all.remove(&id).map(|stream| stream.subscriber)
    }

    pub fn ids(&self) -> Vec<StreamId> {
        self.all.keys().copied().collect()
    }

    fn unroute(&mut self, id: StreamId) {
        let Some(stream) = self.all.get_mut(&id) else { return };
        let Some(live) = stream.live.take() else { return };
        if stream.terms > 0 {
            drop(self.notices.send(Notice::NotLive(id)));
        }
        for (query, scope) in live.scopes.into_iter().enumerate() {
            self.scopes.remove(scope, &(id, query));
        }
        for (wire, query) in live.tripwires {
            self.tripwires.remove(wire, &(id, query));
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
