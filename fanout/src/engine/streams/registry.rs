//! The open streams, and which of them are live.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use shiprel::protocol::messages::ApiError;

use super::expiry::Expiries;
use crate::engine::action::{Action, LivePeriod, Notice};
use crate::engine::output::subscriber::Subscriber;
use crate::engine::position::Cursor;
use crate::engine::refresh::registry::Refreshes;
use crate::engine::resync::held::Held;
use crate::engine::resync::task::ResyncTask;
use crate::engine::routing::slot::{AllRoutes, Slot};
use crate::engine::stream_id::StreamId;

#[derive(Default)]
pub struct Streams {
    pub all: FxHashMap<StreamId, Stream>,
    pub routes: AllRoutes,
    pub refreshes: Refreshes,
    pub expiries: Expiries,
    /// Live streams, by user and then client.
    authors: HashMap<String, HashMap<String, Vec<StreamId>>>,
    /// What the engine has yet to hand out.
    pub actions: Vec<Action>,
    next: u64,
    /// The count of ticks.
    pub seconds: u64,
}

pub struct Stream {
    pub subscriber: Arc<Subscriber>,
    /// It is sent no commit while it waits for a resync.
    pub is_live: bool,
    /// In the order of their numbers.
    pub slots: Vec<Slot>,
    pub next_query: usize,
    /// The queries that no resync has taken up yet.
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
    pub live_periods: u64,
}

impl Stream {
    /// Where the query with this number is among the slots.
    pub fn place(&self, query: usize) -> Option<usize> {
        self.slots.binary_search_by_key(&query, |slot| slot.query.number).ok()
    }
}

impl Streams {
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
            live_periods: 0,
        };
        self.all.insert(StreamId(self.next), stream);
        StreamId(self.next)
    }

    pub fn resync(&mut self, task: ResyncTask) {
        self.actions.push(Action::Resync(Box::new(task)));
    }

    pub fn resync_without_replay(&mut self, task: ResyncTask) {
        task.without_replay().into_iter().for_each(|task| self.resync(task));
    }

    /// Starts routing to a stream that is current.
    pub fn go_live(&mut self, ResyncTask { id, held, after, .. }: ResyncTask) {
        let Some(stream) = self.all.get_mut(&id) else { return };
        for held in held {
            let Some(place) = stream.place(held.query.number) else { continue };
            stream.slots[place].route(id, held, &mut self.routes, stream.subscriber.account());
        }
        stream.is_live = true;
        stream.slots.iter().filter_map(Slot::expires).min().inspect(|expires| self.expiries.insert(id, *expires));
        if let Some((user, client)) = stream.subscriber.request.author() {
            self.authors.entry(user.to_owned()).or_default().entry(client.to_owned()).or_default().push(id);
        }
        if stream.added.is_empty() { self.announce_rooms(id) } else { self.suspend_after(id, after) }
    }

    /// Tells presence of its rooms. Call it as a stream goes live, or loses a query while it is.
    pub fn announce_rooms(&mut self, id: StreamId) {
        let Some(stream) = self.all.get_mut(&id) else { return };
        let rooms = stream.slots.iter().filter_map(|slot| Some((slot.query.number, slot.room()?.clone())));
        let rooms: BTreeMap<_, _> = rooms.collect();
        if stream.live_periods > 0 || !rooms.is_empty() {
            stream.live_periods += 1;
            let (period, subscriber) =
                (LivePeriod { stream: id, number: stream.live_periods }, stream.subscriber.clone());
            self.actions.push(Action::Notify(Notice::Live { period, subscriber, rooms }));
        }
    }

    pub fn of_author(&self, (user, client): (&str, &str)) -> &[StreamId] {
        self.authors.get(user).and_then(|clients| clients.get(client)).map_or(&[], Vec::as_slice)
    }

    /// Sends a stream nothing until it has resynced, from the rows that it holds now.
    pub fn suspend(&mut self, id: StreamId) {
        self.suspend_after(id, None);
    }

    /// The same, but the queries whose grants still hold replay from `after`.
    pub fn suspend_after(&mut self, id: StreamId, after: Option<Cursor>) {
        let Some(Stream { is_live: true, slots, subscriber, .. }) = self.all.get(&id) else { return };
        let held = slots.iter().filter_map(|slot| slot.held(&self.routes)).collect();
        let task = ResyncTask::new(id, subscriber.clone(), held, after);
        self.end_live_period(id);
        self.resync(ResyncTask { is_first: false, ..task });
    }

    pub fn fail(&mut self, id: StreamId, error: &ApiError) {
        self.end_live_period(id);
        if let Some(stream) = self.all.get(&id) {
            stream.subscriber.fail(error);
        }
    }

    pub fn close(&mut self, id: StreamId) -> Option<Arc<Subscriber>> {
        self.end_live_period(id);
        self.refreshes.close(id);
        let mut stream = self.all.remove(&id)?;
        stream.slots.iter_mut().for_each(|slot| slot.clear(id, &mut self.routes));
        Some(stream.subscriber)
    }

    pub fn ids(&self) -> Vec<StreamId> {
        self.all.keys().copied().collect()
    }

    fn end_live_period(&mut self, id: StreamId) {
        let Some(stream) = self.all.get_mut(&id).filter(|stream| stream.is_live) else { return };
        stream.is_live = false;
        self.expiries.remove(id);
        if stream.live_periods > 0 {
            self.actions.push(Action::Notify(Notice::NotLive(id)));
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
