//! The engine's inputs: commits, requests, Postgres's answers and the passing of time.

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use shiprel::protocol::messages::{ApiError, ErrorCode};
use shiprel::protocol::rpc::{LOCKED, TOO_LARGE};

use super::action::{Action, LivePeriod};
use super::limits::budget::Budget;
use super::output::subscriber::Subscriber;
use super::position::{Commit, Visibility, Xid};
use super::refresh::rerun::Answered;
use super::replay_buffer::{ReplayBuffer, Tick};
use super::requests::queries::QueryChange;
use super::requests::stream::NewStream;
use super::resync::answer::{Answer, Unanswered, refusal_of};
use super::resync::task::ResyncTask;
use super::sqlstate::may_pass;
use super::stream_id::StreamId;
use super::streams::admit::AnsweredBatch;
use super::streams::registry::Streams;
use super::timestamp::Timestamp;

const MAX_STREAMS: usize = 100_000;

/// Where commits meet streams. After any call, its owner carries out [`take_actions`](Self::take_actions).
pub struct Engine {
    pub(super) replay_buffer: ReplayBuffer,
    pub(super) streams: Streams,
    /// Resyncs that wait for their barrier, by its number.
    expected: FxHashMap<u128, AnsweredBatch>,
    /// The same for reruns.
    pub(super) reruns: FxHashMap<u128, Answered>,
    pub(super) is_reading: bool,
    pub(super) budget: Budget,
    pub(super) stream_bytes: usize,
}

impl Engine {
    /// It keeps `replay_bytes` of commits, and suspends a stream that has more than `stream_bytes` unsent.
    pub fn new(budget: Budget, replay_bytes: usize, stream_bytes: usize) -> Self {
        let (replay_buffer, streams, expected) =
            (ReplayBuffer::new(replay_bytes), Streams::default(), FxHashMap::default());
        Self { replay_buffer, streams, expected, reruns: FxHashMap::default(), is_reading: false, budget, stream_bytes }
    }

    pub fn take_actions(&mut self) -> impl Iterator<Item = Action> {
        self.streams.actions.drain(..)
    }

    /// Call it once a second.
    pub fn tick(&mut self, now: Timestamp) {
        self.streams.tick(self.replay_buffer.head(), now);
        self.streams.shed(&self.budget.shared);
    }

    /// When to call [`expire`](Self::expire) next. Any call can make that sooner.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.streams.expiries.next()
    }

    /// Resyncs the streams whose grants the clock has ended, though nothing has been written.
    pub fn expire(&mut self, now: Timestamp) {
        for id in self.streams.expiries.due(now) {
            self.streams.suspend_after(id, self.replay_buffer.head());
        }
    }
}

/// The log.
impl Engine {
    /// Lets streams open. Every commit that `visibility` does not see will be streamed.
    pub fn resume(&mut self, visibility: Visibility) {
        self.replay_buffer.observe(visibility);
        self.is_reading = true;
    }

    /// Commits may be missed from here on, so every stream ends.
    pub fn interrupt(&mut self) {
        self.is_reading = false;
        self.replay_buffer.restart();
        self.expected.clear();
        for (_, answered) in self.reruns.drain() {
            self.streams.refreshes.queue.abandon(answered, &mut self.replay_buffer, None);
        }
        for id in self.streams.ids() {
            self.streams.fail(id, &not_reading());
        }
    }

    pub fn commit(&mut self, mut commit: Commit, now: Timestamp) {
        // Before this commit is queued, so that a stream that keeps up has nothing waiting.
        self.streams.shed(&self.budget.shared);
        self.streams.deliver(&commit, &self.replay_buffer, self.stream_bytes, &self.budget, now);
        let barriers = std::mem::take(&mut commit.effects.barriers);
        self.replay_buffer.push(commit);
        self.admit_now(barriers, now);
    }

    /// The barriers that resyncs and reruns wait for.
    pub fn barriers(&self) -> Vec<u128> {
        self.expected.keys().chain(self.reruns.keys()).copied().collect()
    }

    /// Makes these barriers take effect at the latest commit. Their resyncs must have seen nothing later.
    pub fn admit_now(&mut self, barriers: Vec<u128>, now: Timestamp) {
        let Some(head) = self.replay_buffer.head() else { return };
        for batch in barriers.iter().filter_map(|number| self.expected.remove(number)) {
            self.streams.admit(batch, head, &mut self.replay_buffer, now);
        }
        for answered in barriers.iter().filter_map(|number| self.reruns.remove(number)) {
            let log = &mut self.replay_buffer;
            let offered = self.streams.refreshes.queue.admit(answered, head, log, &self.budget.shared);
            self.streams.send_results(offered, head, log, self.stream_bytes, now);
        }
    }

    /// Takes note of a recent snapshot, so that the commits which it sees can be let go.
    pub fn observe(&mut self, visibility: Visibility) {
        self.replay_buffer.observe(visibility);
    }

    /// Access may have changed with no trace in the log.
    pub fn distrust_access(&mut self) {
        self.replay_buffer.distrust();
        self.streams.refreshes.distrust(self.replay_buffer.head());
        for id in self.streams.ids() {
            self.streams.suspend(id);
        }
    }
}

/// Streams.
impl Engine {
    /// Registers a stream and asks for its first resync. The caller reads the subscriber's outbox, and must `close` it.
    pub fn open(
        &mut self,
        NewStream { request, held, after }: NewStream,
    ) -> Result<(StreamId, Arc<Subscriber>), ApiError> {
        if !self.is_reading {
            return Err(not_reading());
        }
        if self.streams.all.len() >= MAX_STREAMS {
            return Err(ErrorCode::Busy.because(format!("this node has its limit of {MAX_STREAMS} streams")));
        }
        // No commit tells when somebody was given a link, and what was deleted before that is not theirs to see.
        let has_link = request.caller.identity.share.is_some();
        let subscriber = Arc::new(Subscriber::new(request, self.budget.shared.clone()));
        let id = self.streams.open(subscriber.clone(), &held);
        let task = ResyncTask::new(id, subscriber.clone(), held, after);
        if !has_link && task.replay(&self.replay_buffer).is_some() {
            self.streams.resync(task);
        } else {
            self.streams.resync_without_replay(task);
        }
        Ok((id, subscriber))
    }

    pub fn change_queries(&mut self, change: QueryChange, user: &str) -> Result<(), ApiError> {
        self.streams.change_queries(change, user, self.replay_buffer.head())
    }

    pub fn close(&mut self, id: StreamId) {
        self.streams.close(id);
    }

    pub fn fail(&mut self, id: StreamId, error: &ApiError) {
        self.streams.fail(id, error);
    }

    pub fn stream_ids(&self) -> Vec<StreamId> {
        self.streams.ids()
    }

    pub fn stream_count(&self) -> usize {
        self.streams.all.len()
    }

    /// Sends one event of presence, unless the stream's access may have changed since its live period began.
    pub fn send_beside_rows(&self, period: LivePeriod, pieces: &[Bytes], now: Timestamp) -> bool {
        let stream = self.streams.all.get(&period.stream).filter(|it| it.is_live && it.live_periods == period.number);
        let Some(subscriber) = stream.map(|it| &it.subscriber).filter(|it| it.request.caller.check(now).is_ok()) else {
            return false;
        };
        pieces.iter().for_each(|piece| subscriber.outbox.push(piece.clone()));
        subscriber.outbox.flush();
        true
    }
}

/// The steps of a resync, in order.
impl Engine {
    /// Call it before taking the snapshot, and follow it with `expect` or `abandon_resync`.
    pub fn begin_resync(&mut self) -> Tick {
        self.replay_buffer.begin_resync()
    }

    /// The latest of the commits at which these streams have stopped, if a snapshot may yet miss it.
    pub fn cause_of(&self, tasks: &[ResyncTask]) -> Option<Xid> {
        let causes = tasks.iter().filter_map(|task| self.replay_buffer.first_unconfirmed(task.resumes_from()?.seq + 1));
        causes.max_by_key(|commit| commit.cursor.seq).map(|commit| commit.xid)
    }

    /// Call it just before Postgres is asked about these tasks.
    pub fn review(&mut self, tasks: &mut Vec<ResyncTask>) {
        *tasks = tasks.drain(..).filter_map(|task| self.streams.review(task, &self.replay_buffer)).collect();
    }

    /// Takes back a task that Postgres did not answer. Its stream tries again, or ends.
    pub fn turn_away(&mut self, mut task: ResyncTask, why: Unanswered) {
        let streams = &mut self.streams;
        task.charge = None;
        match why {
            Unanswered::Later => streams.resync(task),
            Unanswered::Slow => streams.resync(ResyncTask { is_slow: true, ..task }),
            Unanswered::SlowSelect(select) => streams.resync(task.with_slow_select(select)),
            Unanswered::Again => streams.resync(task.retried()),
            Unanswered::NoReplay => streams.resync_without_replay(task),
            Unanswered::Refused(query, refusal) if refusal.sqlstate == LOCKED => self.await_lock(task, query),
            // A partial resync reads rows past row security, and one that is hidden must not decide.
            Unanswered::Refused(Some(query), refusal) if refusal.sqlstate == TOO_LARGE && task.forget_dirty(query) => {
                streams.resync(task)
            }
            Unanswered::Refused(_, refusal) if may_pass(&refusal.sqlstate) => streams.resync(task.retried()),
            Unanswered::Refused(query, refusal) => task.subscriber.fail(&refusal_of(query, refusal)),
            Unanswered::Failed(error) => task.subscriber.fail(&error),
        }
    }

    /// Has a stream resync later, since this one of its queries met a lock.
    pub fn await_lock(&mut self, mut task: ResyncTask, query: Option<usize>) {
        let is_deferred = query.is_some_and(|query| self.streams.defer(&mut task, query));
        let lock_waits = if is_deferred { 0 } else { task.lock_waits.saturating_add(1) };
        self.streams.resync(ResyncTask { lock_waits, ..task });
    }

    /// Holds the answers until barrier `number` is streamed, which must be committed after this.
    ///
    /// Returns whether [`admit_now`](Self::admit_now) may stand in for that, if every commit so far has been streamed.
    pub fn expect(&mut self, number: u128, batch: AnsweredBatch) -> bool {
        let may_skip = !batch.answers.iter().any(|answer| answer.needs_new_commit(&self.replay_buffer));
        if self.is_reading {
            self.expected.insert(number, batch);
        } else {
            self.replay_buffer.end_resync(batch.began);
        }
        may_skip
    }

    /// Returns the answers that were still waiting for a barrier that may not come.
    pub fn abandon_resync(&mut self, began: Tick, number: u128) -> Vec<Answer> {
        self.replay_buffer.end_resync(began);
        self.expected.remove(&number).map(|batch| batch.answers).unwrap_or_default()
    }
}

fn not_reading() -> ApiError {
    ErrorCode::Unavailable.because("the fanout is not reading the database's log; /readyz says why")
}
