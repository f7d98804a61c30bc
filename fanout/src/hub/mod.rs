//! Where commits meet streams. One lock puts everything here in commit order.

mod admit;
mod catch_up;
mod deliver;
mod delta;
mod frame;
mod history;
mod index;
mod queries;
mod review;
mod routes;
mod routing;
mod seating;
mod slot;
mod streams;
mod upkeep;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::{mpsc, watch};

pub use self::admit::Arrivals;
pub use self::delta::Answers;
pub use self::frame::Frame;
use self::history::History;
pub use self::history::Tick;
pub use self::queries::{MAX_QUERIES, StreamName};
pub use self::seating::Term;
use self::streams::Streams;
pub use self::streams::{Member, StreamId};
use crate::Config;
use crate::budget::Budget;
use crate::error::{ApiError, Code};
use crate::joins::{Held, Queue, Ticket};
use crate::log::{Commit, Cursor, Visibility};
use crate::metrics::Metrics;
use crate::presence::Notice;
use crate::subscriber::Subscriber;

const MAX_STREAMS: usize = 100_000;
/// A node that stops lets its streams go this far apart, unless that would take too long.
const DRAIN_STEP: Duration = Duration::from_millis(10);

pub struct Hub {
    state: Mutex<State>,
    /// Whether the log is being read, or why not. It changes only under the lock.
    status: watch::Sender<Result<(), String>>,
    /// Every commit before this position in the WAL has been routed.
    streamed: watch::Sender<u64>,
    pub budget: Budget,
    pub metrics: Arc<Metrics>,
    stream_bytes: usize,
}

struct State {
    history: History,
    streams: Streams,
    /// Joins that wait for their barrier, by its number.
    expected: FxHashMap<u128, Arrivals>,
}

impl State {
    fn pass(&mut self, barriers: Vec<u128>, cursor: Cursor) {
        for number in barriers {
            if let Some(arrivals) = self.expected.remove(&number) {
                self.admit(arrivals, cursor);
            }
        }
    }
}

impl Hub {
    pub fn new(config: &Config, joins: Queue, notices: mpsc::UnboundedSender<Notice>) -> Self {
        let (history, streams) = (History::new(config.history_bytes), Streams::new(joins, notices));
        Self {
            state: Mutex::new(State { history, streams, expected: FxHashMap::default() }),
            status: watch::Sender::new(Err("starting".to_owned())),
            streamed: watch::Sender::new(0),
            budget: Budget::new(config.memory_bytes),
            metrics: Arc::default(),
            stream_bytes: config.stream_bytes,
        }
    }

    pub fn status(&self) -> watch::Receiver<Result<(), String>> {
        self.status.subscribe()
    }

    pub fn streamed(&self) -> watch::Receiver<u64> {
        self.streamed.subscribe()
    }

    /// Call it after each commit, and whenever the log has been read further without one.
    pub fn has_streamed(&self, position: u64) {
        self.streamed.send_replace(position);
    }

    /// Every commit that `visibility` does not see will be streamed.
    pub fn resume(&self, visibility: Visibility) {
        let mut state = self.lock();
        state.history.observe(visibility);
        self.status.send_modify(|status| *status = Ok(()));
    }

    /// Commits may be missed from here on, so every stream ends.
    pub fn interrupt(&self, reason: &str) {
        let mut state = self.lock();
        self.status.send_modify(|status| *status = Err(reason.to_owned()));
        self.has_streamed(0);
        state.history.restart();
        state.expected.clear();
        for id in state.streams.ids() {
            state.streams.fail(id, &not_reading());
        }
    }

    pub fn commit(&self, mut commit: Commit) {
        let state = &mut *self.lock();
        // Before this commit is queued, so that a stream that keeps up has nothing waiting.
        state.streams.shed(&self.budget.shared);
        state.streams.deliver(&commit, state.history.head(), self.stream_bytes, &self.budget);
        let (cursor, barriers) = (commit.cursor, std::mem::take(&mut commit.effects.barriers));
        state.history.push(commit);
        state.pass(barriers, cursor);
    }

    /// The barriers that joins wait for.
    pub fn barriers(&self) -> Vec<u128> {
        self.lock().expected.keys().copied().collect()
    }

    /// Makes these barriers take effect at the latest commit. Their joins must have seen nothing later.
    pub fn admit_now(&self, barriers: Vec<u128>) {
        let state = &mut *self.lock();
        if let Some(head) = state.history.head() {
            state.pass(barriers, head);
        }
    }

    pub fn observe(&self, visibility: Visibility) {
        self.lock().history.observe(visibility);
    }

    /// Access may have changed with no trace in the log.
    pub fn distrust_access(&self) {
        let mut state = self.lock();
        state.history.distrust();
        for id in state.streams.ids() {
            state.streams.suspend(id);
        }
    }

    /// Registers a stream and asks for its first join. The caller must `close` it.
    pub fn open(
        &self,
        subscriber: Arc<Subscriber>,
        held: Vec<Held>,
        after: Option<Cursor>,
    ) -> Result<StreamId, ApiError> {
        let mut state = self.lock();
        if self.status.borrow().is_err() {
            return Err(not_reading());
        }
        if state.streams.all.len() >= MAX_STREAMS {
            return Err(Code::Busy.because(format!("this node has its limit of {MAX_STREAMS} streams")));
        }
        let id = state.streams.open(subscriber.clone(), &held);
        // No commit tells when somebody was given a link, and what was deleted before that is not theirs to see.
        let has_link = subscriber.request.caller.identity.share.is_some();
        let ticket = Ticket::new(id, subscriber, held, after);
        if !has_link && state.history.replay_for(&ticket).is_some() {
            state.streams.join(ticket);
        } else {
            state.streams.join_without_replay(ticket);
        }
        Ok(id)
    }

    pub fn close(&self, id: StreamId) {
        self.lock().streams.close(id);
    }

    /// Call it before taking a join's snapshot, and follow it with `expect` or `abandon_join`.
    pub fn begin_join(&self) -> Tick {
        self.lock().history.begin_join()
    }

    /// Call it just before Postgres is asked about these tickets.
    pub fn review(&self, tickets: &mut Vec<Ticket>) {
        let mut state = self.lock();
        *tickets = tickets.drain(..).filter_map(|ticket| state.review(ticket)).collect();
    }

    /// Holds the joins until barrier `number` is streamed, which must be committed after this.
    pub fn expect(&self, number: u128, arrivals: Arrivals) {
        let mut state = self.lock();
        if self.status.borrow().is_ok() {
            state.expected.insert(number, arrivals);
        } else {
            state.history.end_join(arrivals.began);
        }
    }

    /// Returns the joins that were still waiting for a barrier that may not come.
    pub fn abandon_join(&self, began: Tick, number: u128) -> Option<Arrivals> {
        let mut state = self.lock();
        state.history.end_join(began);
        state.expected.remove(&number)
    }

    pub fn rejoin(&self, ticket: Ticket) {
        self.lock().streams.join(ticket);
    }

    /// Has a stream join again later, since this one of its queries met a lock.
    pub fn await_lock(&self, mut ticket: Ticket, query: Option<usize>) {
        let streams = &mut self.lock().streams;
        let is_deferred = query.is_some_and(|query| streams.defer(&mut ticket, query));
        streams
            .join(Ticket { lock_waits: if is_deferred { 0 } else { ticket.lock_waits.saturating_add(1) }, ..ticket });
    }

    pub async fn sweep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let state = &mut *self.lock();
            state.streams.tick(state.history.head());
            state.streams.shed(&self.budget.shared);
        }
    }

    /// Ends the streams one by one, in no order, so that the other nodes do not get all their clients at once.
    pub async fn drain(&self, limit: Duration) {
        let (ids, started) = (self.lock().streams.ids(), tokio::time::Instant::now());
        let step = DRAIN_STEP.min(limit / ids.len().max(1) as u32);
        for (id, turn) in ids.into_iter().zip(0..) {
            tokio::time::sleep_until(started + step * turn).await;
            self.lock().streams.fail(id, &ApiError::stopping());
        }
    }

    pub fn report(&self) -> String {
        self.metrics.streams.set(self.lock().streams.all.len() as i64);
        self.metrics.queued.set(self.budget.node.unsent_bytes() as i64);
        self.metrics.memory.set(self.budget.node.used_bytes() as i64);
        self.metrics.reading.set(self.status.borrow().is_ok().into());
        self.metrics.to_text()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        // A panic left the routes in no known state, and a node that stops loses nothing.
        self.state.lock().unwrap_or_else(|_| std::process::abort())
    }
}

fn not_reading() -> ApiError {
    Code::Unavailable.because("the fanout is not reading the database's log; /readyz says why")
}
