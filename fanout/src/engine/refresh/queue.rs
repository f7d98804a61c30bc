//! The readers, by the results that they share, and the order in which they get a rerun.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::access::Refresh;

use super::pacing::{Pacer, Paid, RerunLimits, Turn};
use super::reader::{Pace, Reader};
use crate::engine::output::subscriber::{Query, Subscriber};
use crate::engine::timestamp::Timestamp;

/// After a rerun that met a lock, or could not reach Postgres.
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const AT_ONCE: Timestamp = Timestamp(Duration::ZERO);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ReaderId(u64);

#[derive(Default)]
pub struct Queue {
    readers: FxHashMap<ReaderId, Reader>,
    /// By `sharing`, which users' arguments decide, so the hasher is one that they cannot flood.
    groups: HashMap<[u8; 32], Group>,
    /// Those that want a rerun. A reader that has had none comes first, and then those that have rested longest.
    waiting: BTreeSet<Place>,
    places: FxHashMap<ReaderId, Place>,
    timers: BTreeSet<(Timestamp, ReaderId)>,
    runs: BTreeMap<u64, Run>,
    pacer: Pacer,
    /// When one of `waiting` may be able to start.
    wake: Option<Timestamp>,
    last_reader: u64,
    last_run: u64,
}

/// A reader's rest, and the last rerun that served it.
type Place = (Paid, u64, ReaderId);

/// The readers with one `sharing`. They have one rerun at a time.
#[derive(Default)]
struct Group {
    readers: FxHashSet<ReaderId>,
    run: Option<u64>,
}

/// A rerun, until its barrier.
pub struct Run {
    /// It runs as this stream's user.
    pub subscriber: Arc<Subscriber>,
    pub query: Arc<Query>,
    pub sharing: [u8; 32],
    readers: Vec<ReaderId>,
}

impl Run {
    /// Whether it runs as this reader itself would, so that its result is the reader's whatever their access is by then.
    pub fn is_own(&self, reader: &Reader) -> bool {
        self.subscriber.request.caller.identity == reader.subscriber.request.caller.identity
            && self.query.subscription.call == reader.query.subscription.call
    }
}

/// Readers.
impl Queue {
    pub(super) fn add(&mut self, mut reader: Reader) -> ReaderId {
        self.last_reader += 1;
        let id = ReaderId(self.last_reader);
        reader.pace.first_run = self.last_run + 1;
        self.groups.entry(reader.refresh.sharing).or_default().readers.insert(id);
        self.readers.insert(id, reader);
        id
    }

    pub(super) fn remove(&mut self, id: ReaderId) {
        self.set_timer(id, None);
        self.unqueue(id);
        self.leave_group(id, self[id].refresh.sharing);
        self.readers.remove(&id);
    }

    /// For a change that may give the reader another `sharing`.
    pub(super) fn change(&mut self, id: ReaderId, how: impl FnOnce(&mut Reader)) {
        let old = self[id].refresh.sharing;
        how(&mut self[id]);
        let (reader, new) = (&self[id], self[id].refresh.sharing);
        if new != old {
            self[id].pace.run = reader.pace.run.filter(|run| self.runs[run].is_own(reader));
            self.unqueue(id);
            self.leave_group(id, old);
            self.groups.entry(new).or_default().readers.insert(id);
        }
    }

    /// The reader waits for a first result again.
    pub(super) fn start_over(&mut self, id: ReaderId) {
        self.set_timer(id, None);
        self.unqueue(id);
        self[id].pace = Pace { first_run: self.last_run + 1, ..Pace::default() };
    }

    pub(super) fn alike(&self, refresh: &Refresh) -> impl Iterator<Item = &Reader> + use<'_> {
        self.groups.get(&refresh.sharing).into_iter().flat_map(|group| &group.readers).map(|&id| &self[id])
    }

    /// An equal one that a reader has already, or else this one.
    pub(super) fn shared(&self, refresh: &Arc<Refresh>) -> Arc<Refresh> {
        self.alike(refresh).next().map(|other| &other.refresh).filter(|it| *it == refresh).unwrap_or(refresh).clone()
    }

    /// Call it after any change to a reader.
    pub(super) fn review(&mut self, id: ReaderId) {
        let reader = &self[id];
        if !reader.wants_rerun() {
            return self.unqueue(id);
        }
        let place = (reader.pace.rest, reader.pace.last_run, id);
        if let Some(run) = self.groups[&reader.refresh.sharing].run {
            self.attach(id, run);
        } else if let Entry::Vacant(entry) = self.places.entry(id) {
            entry.insert(place);
            self.waiting.insert(place);
            self.wake = Some(AT_ONCE);
        }
    }

    pub(super) fn set_timer(&mut self, id: ReaderId, timer: Option<Timestamp>) {
        let pace = &mut self[id].pace;
        (pace.is_due, pace.is_paused) = (false, false);
        if let Some(old) = std::mem::replace(&mut pace.timer, timer) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(timer.map(|at| (at, id)));
    }

    /// How many readers lack a commit, and the time of the oldest that any lacks.
    pub fn stale(&self) -> (usize, Option<Timestamp>) {
        let times = self.readers.values().filter_map(|reader| reader.stale_since);
        (times.clone().count(), times.min())
    }

    fn unqueue(&mut self, id: ReaderId) {
        if let Some(place) = self.places.remove(&id) {
            self.waiting.remove(&place);
        }
    }

    fn leave_group(&mut self, id: ReaderId, sharing: [u8; 32]) {
        if self.groups.get_mut(&sharing).is_some_and(|group| group.readers.remove(&id) && group.readers.is_empty()) {
            self.groups.remove(&sharing);
        }
    }
}

/// Reruns.
impl Queue {
    pub fn limit(&mut self, limits: RerunLimits) {
        self.pacer.limits = limits;
    }

    /// When [`start`](Self::start) may next give a rerun.
    pub fn next_start(&self) -> Option<Timestamp> {
        self.wake.into_iter().chain(self.timers.first().map(|(at, _)| *at)).min()
    }

    pub(super) fn start(&mut self, now: Timestamp) -> Option<(u64, Turn)> {
        while let Some(&(_, id)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.set_timer(id, None);
            self[id].pace.is_due = true;
            self.review(id);
        }
        self.pacer.advance(now);
        let Some(id) = self.next_runner() else {
            let is_resting = self.waiting.last().is_some_and(|(rest, ..)| !self.pacer.has_rested(*rest));
            self.wake = self.pacer.next_rested().filter(|_| is_resting && !self.pacer.is_full());
            return None;
        };
        let Reader { subscriber, query, refresh, pace, .. } = &self.readers[&id];
        let (turn, sharing) = (self.pacer.begin(subscriber.user(), pace.cost, now), refresh.sharing);
        self.last_run += 1;
        let run = Run { subscriber: subscriber.clone(), query: query.clone(), sharing, readers: Vec::new() };
        self.runs.insert(self.last_run, run);
        let group = self.groups.get_mut(&sharing).expect("a reader is in its group");
        group.run = Some(self.last_run);
        for id in Vec::from_iter(group.readers.iter().copied()) {
            if self[id].pace.run.is_none() && !self[id].is_replaced {
                self.attach(id, self.last_run);
            }
        }
        Some((self.last_run, turn))
    }

    pub(super) fn run(&self, number: u64) -> &Run {
        &self.runs[&number]
    }

    /// The readers that wait for this rerun.
    pub(super) fn served(&self, number: u64) -> impl Iterator<Item = ReaderId> {
        let readers = self.runs.get(&number).into_iter().flat_map(|run| &run.readers).copied();
        readers.filter(move |id| self.readers.get(id).is_some_and(|reader| reader.pace.run == Some(number)))
    }

    /// Postgres has done its part, which took `cost`.
    pub(super) fn charge(&mut self, number: u64, turn: Turn, cost: Duration, now: Timestamp) {
        self.pacer.advance(now);
        let rest = self.pacer.end(turn, cost);
        for id in Vec::from_iter(self.served(number)) {
            (self[id].pace.cost, self[id].pace.rest) = (Some(cost), rest);
        }
        self.wake = Some(AT_ONCE);
    }

    /// Its readers wait no longer. After a failure at the time `failed`, they pause.
    pub(super) fn end(&mut self, number: u64, failed: Option<Timestamp>) {
        let served = Vec::from_iter(self.served(number));
        let Some(run) = self.runs.remove(&number) else { return };
        if let Some(group) = self.groups.get_mut(&run.sharing) {
            group.run.take_if(|run| *run == number);
        }
        for id in served {
            self[id].pace.run = None;
            if let Some(at) = failed.filter(|_| self[id].wants_rerun()) {
                self.set_timer(id, Some(Timestamp(at.0 + RETRY_PAUSE)));
                self[id].pace.is_paused = true;
            }
            self.review(id);
        }
    }

    fn next_runner(&self) -> Option<ReaderId> {
        let rested = self.waiting.iter().take_while(|(rest, ..)| !self.pacer.is_full() && self.pacer.has_rested(*rest));
        rested.map(|(.., id)| *id).find(|&id| {
            let Reader { subscriber, pace, .. } = &self[id];
            !subscriber.outbox.has_ended() && self.pacer.has_room(subscriber.user(), pace.cost)
        })
    }

    fn attach(&mut self, id: ReaderId, run: u64) {
        self.unqueue(id);
        self[id].pace.run = Some(run);
        self.runs.get_mut(&run).expect("a group forgets a rerun that ends").readers.push(id);
    }
}

impl Index<ReaderId> for Queue {
    type Output = Reader;

    fn index(&self, id: ReaderId) -> &Reader {
        &self.readers[&id]
    }
}

impl IndexMut<ReaderId> for Queue {
    fn index_mut(&mut self, id: ReaderId) -> &mut Reader {
        self.readers.get_mut(&id).expect("a reader leaves everything when it is removed")
    }
}
