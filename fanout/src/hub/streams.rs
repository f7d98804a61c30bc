//! The open streams, and the routes of those that are live.

use std::collections::HashMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use shiprel::digest::Digest;
use shiprel::rpc::{Grant, Scope, Tripwire};

use super::routes::{RouteId, Routes};
use crate::error::ApiError;
use crate::joins::{Held, Queue, Ticket};
use crate::subscriber::Subscriber;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(u64);

pub struct Streams {
    pub all: FxHashMap<StreamId, Stream>,
    /// Each member is a stream and one of its queries. They share the digest of what they hold,
    /// which is unknown while all of them came by replay.
    pub scopes: Routes<Scope, (StreamId, usize), Option<Arc<Digest>>>,
    pub tripwires: Routes<Tripwire, StreamId>,
    /// Live streams, by user and then client.
    authors: HashMap<String, HashMap<String, Vec<StreamId>>>,
    joins: Queue,
    next: u64,
}

pub struct Stream {
    pub subscriber: Arc<Subscriber>,
    /// Nothing while it waits for a join.
    live: Option<Live>,
    /// The outbox's count of writes, and the seconds that it has stood there.
    pub writes: u64,
    pub quiet_seconds: u32,
}

struct Live {
    scopes: Vec<RouteId>,
    tripwires: Vec<RouteId>,
}

impl Stream {
    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }
}

impl Streams {
    pub fn new(joins: Queue) -> Self {
        let (scopes, tripwires) = (Routes::default(), Routes::default());
        Self { all: FxHashMap::default(), scopes, tripwires, authors: HashMap::new(), joins, next: 0 }
    }

    pub fn open(&mut self, subscriber: Arc<Subscriber>) -> StreamId {
        self.next += 1;
        self.all.insert(StreamId(self.next), Stream { subscriber, live: None, writes: 0, quiet_seconds: 0 });
        StreamId(self.next)
    }

    pub fn join(&self, ticket: Ticket) {
        self.joins.submit(ticket);
    }

    /// Starts routing to a stream that is current. Each grant comes with the digest of its rows.
    pub fn go_live(&mut self, id: StreamId, grants: impl Iterator<Item = (Grant, Option<Arc<Digest>>)>) {
        let Some(stream) = self.all.get_mut(&id) else { return };
        let live = stream.live.insert(Live { scopes: Vec::new(), tripwires: Vec::new() });
        for (query, (grant, digest)) in grants.enumerate() {
            let scope = self.scopes.add(grant.scope, (id, query));
            if digest.is_some() {
                self.scopes[scope].shared = digest;
            }
            live.scopes.push(scope);
            live.tripwires.extend(grant.tripwires.into_iter().map(|wire| self.tripwires.add(wire, id)));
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
        if let Some((subscriber, held)) = self.unroute(id) {
            self.join(Ticket { id, subscriber, held, after: None, setbacks: 0 });
        }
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

    fn unroute(&mut self, id: StreamId) -> Option<(Arc<Subscriber>, Vec<Held>)> {
        let stream = self.all.get_mut(&id)?;
        let live = stream.live.take()?;
        let held =
            live.scopes.iter().map(|&scope| Held { tag: None, digest: self.scopes[scope].shared.clone() }).collect();
        for (query, scope) in live.scopes.into_iter().enumerate() {
            self.scopes.remove(scope, &(id, query));
        }
        for wire in live.tripwires {
            self.tripwires.remove(wire, &id);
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
        Some((stream.subscriber.clone(), held))
    }
}
