//! All readers, and what commits and frames do to them.
//!
//! A reader has routes of its own, which go on while its stream is suspended. So a resync's frame can say what became
//! of the result during the commits that it passes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::access::{Delivery, Dependency, Grant, Refresh};
use shiprel::log::commit::{Change, Effects};

use super::pacing::Paid;
use super::queue::{Queue, ReaderId};
use super::reader::{Offer, Reader, loses};
use super::update::Updates;
use crate::engine::output::subscriber::Subscriber;
use crate::engine::position::{Commit, Cursor};
use crate::engine::replay_buffer::ReplayBuffer;
use crate::engine::resync::held::Held;
use crate::engine::routing::index::RouteId;
use crate::engine::routing::routes::Routes;
use crate::engine::stream_id::StreamId;

/// How many readers a new one asks for a current result, before it waits for a rerun.
const MAX_ASKED: usize = 256;

#[derive(Default)]
pub struct Refreshes {
    pub queue: Queue,
    /// By the numbers of their queries.
    streams: FxHashMap<StreamId, BTreeMap<usize, ReaderId>>,
    /// What changes a result, and what breaks a grant.
    reads: Routes<Dependency, ReaderId>,
    grants: Routes<Dependency, ReaderId>,
    routes: FxHashMap<ReaderId, [Vec<RouteId>; 2]>,
}

impl Refreshes {
    /// Call it for every commit. Returns the streams that have [news](Self::push_news).
    pub fn note(&mut self, Commit { cursor, effects, .. }: &Commit) -> FxHashSet<StreamId> {
        let mut streams = FxHashSet::default();
        if self.streams.is_empty() {
            return streams;
        }
        let mut noted = Vec::new();
        for (route, _) in affected(&self.grants, effects) {
            for &id in route {
                self.queue[id].note_break(cursor.seq);
                noted.push(id);
            }
        }
        for (route, changes) in affected(&self.reads, effects) {
            // Readers that share a result mostly share their access too.
            let mut verdicts = FxHashMap::default();
            for &id in route {
                let reader = &mut self.queue[id];
                let is_lost = *verdicts.entry(Arc::as_ptr(&reader.refresh)).or_insert_with(|| match &changes {
                    Some(changes) => changes.iter().any(|change| reader.refresh.is_lost_by(change)),
                    None => loses(effects, &reader.refresh),
                });
                if is_lost {
                    reader.note_loss(*cursor)
                } else {
                    reader.note_change(*cursor)
                }
                noted.push(id);
            }
        }
        if effects.redeclared {
            for &id in self.streams.values().flat_map(BTreeMap::values) {
                self.queue[id].note_break(cursor.seq);
                self.queue[id].note_change(*cursor);
                noted.push(id);
            }
        }
        for id in noted {
            self.queue.review(id);
            streams.extend(self.queue[id].has_state_to_tell().then_some(self.queue[id].stream));
        }
        streams
    }

    /// Queues the stream's events for a frame that ends at `position`, where all its grants hold. Returns whether there
    /// were any.
    pub fn push_news(&mut self, stream: StreamId, position: Cursor, log: &ReplayBuffer) -> bool {
        let mut has_news = false;
        for &id in self.streams.get(&stream).into_iter().flat_map(BTreeMap::values) {
            let mut due = None;
            has_news |= self.queue[id].push_news(position, log, &mut due);
            if let Some(due) = due {
                self.queue.set_timer(id, due);
            }
            self.queue.review(id);
        }
        has_news
    }

    /// The same for a resync's frame, given the grant of each query that the stream still has.
    pub fn pass_frame<'a>(
        &mut self,
        (stream, subscriber): (StreamId, &Arc<Subscriber>),
        queries: impl Iterator<Item = (&'a Arc<Grant>, &'a mut Held)>,
        position: Cursor,
        log: &ReplayBuffer,
    ) -> bool {
        for (grant, Held { query, digest, .. }) in queries {
            let Delivery::Refresh(refresh) = &grant.delivery else {
                self.drop_query(stream, query.number);
                continue;
            };
            let (granted, digest) = ((grant.clone(), self.queue.shared(refresh)), digest.take());
            let known = self.streams.get(&stream).and_then(|all| all.get(&query.number)).copied();
            let is_routed = known.is_some_and(|id| is_routed_by(&self.queue[id], grant, refresh));
            let id = match known {
                Some(id) => {
                    self.queue.change(id, |reader| reader.regrant(query, granted, position));
                    id
                }
                None => {
                    let reader = Reader::new((stream, subscriber.clone()), query.clone(), granted, digest, position);
                    let id = self.queue.add(reader);
                    self.streams.entry(stream).or_default().insert(query.number, id);
                    id
                }
            };
            if !is_routed {
                self.route(id, position, log);
            }
        }
        if log.head() == Some(position) {
            self.share(stream, position);
        }
        self.push_news(stream, position, log)
    }

    /// The query `new` takes over the rows of `old`. Call it before dropping that.
    pub fn replace_query(&mut self, stream: StreamId, old: usize, new: usize) {
        let Some(all) = self.streams.get_mut(&stream) else { return };
        let Some(id) = all.remove(&old) else { return };
        all.insert(new, id);
        self.queue[id].replace(old);
        self.queue.start_over(id);
    }

    pub fn drop_query(&mut self, stream: StreamId, query: usize) {
        let Some(all) = self.streams.get_mut(&stream) else { return };
        let id = all.remove(&query);
        if all.is_empty() {
            self.streams.remove(&stream);
        }
        id.into_iter().for_each(|id| self.remove(id));
    }

    pub fn close(&mut self, stream: StreamId) {
        self.streams.remove(&stream).into_iter().flat_map(BTreeMap::into_values).for_each(|id| self.remove(id));
    }

    /// Access may have changed with no trace in the log.
    pub fn distrust(&mut self, head: Option<Cursor>) {
        let Some(head) = head else { return };
        for &id in self.streams.values().flat_map(BTreeMap::values) {
            self.queue[id].distrust(head);
            self.queue.review(id);
        }
    }

    /// Routes by the reader's grant, which holds at `position`.
    fn route(&mut self, id: ReaderId, position: Cursor, log: &ReplayBuffer) {
        let reader = &mut self.queue[id];
        let add = |routes: &mut Routes<Dependency, ReaderId>, keys: &[Arc<Dependency>]| {
            keys.iter().map(|key| routes.add(key, id, None, reader.subscriber.account())).collect::<Vec<_>>()
        };
        let new = [add(&mut self.reads, &reader.refresh.reads), add(&mut self.grants, &reader.grant.dependencies)];
        let old = self.routes.remove(&id).unwrap_or_default();
        for ((routes, old), new) in [&mut self.reads, &mut self.grants].into_iter().zip(old).zip(&new) {
            let needed: FxHashSet<_> = new.iter().collect();
            old.into_iter().filter(|route| !needed.contains(route)).for_each(|route| routes.remove(route, &id));
        }
        self.routes.insert(id, new);

        let Some(head) = log.head().filter(|head| *head != position) else { return };
        if let Some(commits) = log.replay(Some(position), 1) {
            commits.for_each(|commit| reader.note(commit));
        } else {
            [position.seq + 1, head.seq].into_iter().for_each(|seq| reader.note_break(seq));
            reader.note_loss(head);
        }
    }

    /// Offers the stream's readers the results that others have, where those are current at `head`.
    fn share(&mut self, stream: StreamId, head: Cursor) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let ids = self.streams.get(&stream).into_iter().flat_map(BTreeMap::values);
        for &id in ids.filter(|&&id| !self.queue[id].is_current()) {
            groups.entry(self.queue[id].refresh.sharing).or_default().push(id);
        }
        // A query and its include paths get their rows together.
        for ids in groups.into_values() {
            let offers: Option<Vec<_>> = ids.iter().map(|&id| self.offer_of_another(&self.queue[id], head)).collect();
            for (id, (offer, cost, rest)) in ids.into_iter().zip(offers.unwrap_or_default()) {
                let reader = &mut self.queue[id];
                (reader.offer, reader.pace.cost, reader.pace.rest) = (Some(offer), cost, rest);
            }
        }
    }

    /// With what the other's last rerun took, and its rest.
    fn offer_of_another(&self, reader: &Reader, head: Cursor) -> Option<(Offer, Option<Duration>, Paid)> {
        let (held, digest) = reader.held();
        // The rows that it came with may have been read at a later time of the clock.
        if digest.is_some() && reader.refresh.every_ms.is_some() {
            return None;
        }
        let mut others = self.queue.alike(&reader.refresh).take(MAX_ASKED).filter(|other| {
            other.query.subscription.include == reader.query.subscription.include
                && other.grant.scope == reader.grant.scope
        });
        let (rows, other) = others.find_map(|other| Some((other.shareable(head)?, other)))?;
        let offer = Offer {
            update: Updates::to(rows).after(held, digest, reader.subscriber.account()),
            barrier: head,
            position: head.seq,
            stale_since: head.timestamp(),
            refresh: reader.refresh.clone(),
            expires: other.grant.expires,
            due: other.pace.timer,
        };
        Some((offer, other.pace.cost, other.pace.rest))
    }

    fn remove(&mut self, id: ReaderId) {
        let routes = self.routes.remove(&id).unwrap_or_default();
        for (all, routes) in [&mut self.reads, &mut self.grants].into_iter().zip(routes) {
            routes.into_iter().for_each(|route| all.remove(route, &id));
        }
        self.queue.remove(id);
    }
}

fn is_routed_by(reader: &Reader, grant: &Grant, refresh: &Arc<Refresh>) -> bool {
    reader.refresh == *refresh && reader.grant.dependencies == grant.dependencies
}

/// The readers of each route that the commit affects, with the changes that do, unless it is a reset.
fn affected<'a>(
    routes: &'a Routes<Dependency, ReaderId>,
    effects: &'a Effects,
) -> impl Iterator<Item = (&'a FxHashSet<ReaderId>, Option<Vec<&'a Change>>)> {
    let (mut candidates, mut changes) = (Vec::new(), BTreeMap::<RouteId, Vec<_>>::new());
    for change in &effects.changes {
        routes.candidates(change, &mut candidates);
        for &route in candidates.iter().filter(|&&route| routes[route].key.is_affected_by(change)) {
            changes.entry(route).or_default().push(change);
        }
    }
    let all = effects.has_resets().then(|| routes.iter()).into_iter().flatten();
    let reset = all.filter(|route| effects.is_reset(route.key.shape, &route.key.guard));
    let changed = changes.into_iter().map(|(route, changes)| (&routes[route].members, Some(changes)));
    changed.chain(reset.map(|route| (&route.members, None)))
}
