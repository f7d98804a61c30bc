//! The fanout's real engine, with seeded delays in place of its tasks and connections.
//!
//! The log lags, and each step of a resync takes its own time, so commits fall between any two of them.

mod resync;
mod sockets;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use ship_fanout::engine::{
    self, Action, Admitted, AnsweredBatch, Budget, Caller, CheckedChange, CheckedStream, Cursor, Engine, Quotas,
    RerunFailure, RerunResult, RerunTask, ResyncTask, Tick, Timestamp, Unanswered, Xid,
};
use shiprel::protocol::messages::ApiError;
use shiprel::protocol::rpc::{Identity, Limits};

use self::sockets::{Packet, Socket};
use crate::database::log::Log;
use crate::database::snapshot::Snapshot;
use crate::values::clock;

/// Times are in microseconds since 2000.
const MILLISECOND: i64 = 1000;
const SECOND: i64 = 1_000_000;
const AMPLE_BYTES: usize = 1 << 30;

pub struct Node<'m> {
    engine: Engine,
    quotas: Arc<Quotas>,
    rng: Rng,
    /// By when each is due, and then by the order in which they were made.
    events: BTreeMap<(i64, u64), Event<'m>>,
    event_count: u64,
    /// The last commit that is on its way to the engine, and when it arrives.
    last_sent: (usize, i64),
    /// The most that the log lags besides, in milliseconds.
    lag_ms: i64,
    last_tick: i64,
    /// The resyncs that will share the next snapshot.
    waiting: Vec<ResyncTask>,
    /// By the simulator's number for each.
    sockets: BTreeMap<u64, Socket>,
}

enum Event<'m> {
    StreamCommit(usize),
    QueueResync(Box<ResyncTask>),
    TakeSnapshot,
    AskPostgres(Tick, Snapshot<'m>, Vec<ResyncTask>),
    CommitBarrier(AnsweredBatch),
    Rerun(RerunTask),
    CommitRerunBarrier(RerunTask, Box<RerunResult>),
}

impl<'m> Node<'m> {
    pub fn new(log: &Log<'m>, now: i64, mut rng: Rng) -> Self {
        // Some nodes can replay only a few commits, some suspend a stream that is behind at all, and some lag.
        let replay_bytes = if rng.u8(..4) == 0 { rng.usize(..4000) } else { AMPLE_BYTES };
        let stream_bytes = if rng.u8(..4) == 0 { 0 } else { AMPLE_BYTES };
        let lag_ms = if rng.u8(..3) == 0 { 200 } else { 0 };
        let budget = Budget::new(AMPLE_BYTES);
        let quotas = Quotas::new(u32::MAX, u32::MAX, budget.node.clone());
        let mut engine = Engine::new(budget, replay_bytes, stream_bytes);
        engine.resume(resync::visibility(&Snapshot::take(log, now)));
        let (events, waiting, sockets) = Default::default();
        Self {
            engine,
            quotas,
            rng,
            events,
            event_count: 0,
            last_sent: (log.last(), now),
            lag_ms,
            last_tick: now,
            waiting,
            sockets,
        }
    }

    /// `POST /v1/stream`. Its response comes from [`run`](Self::run), under `number`.
    pub fn open(&mut self, number: u64, user: &str, expires: i64, body: &str) -> Result<(), ApiError> {
        let caller = self.caller(user, Some(timestamp(expires)))?;
        let stream = CheckedStream::parse(body.as_bytes())?.admit(caller, self.rng.u128(..), || {})?;
        let (id, subscriber) = self.engine.open(stream)?;
        self.sockets.insert(number, Socket::new(id, subscriber));
        Ok(())
    }

    /// `POST /v1/queries`.
    pub fn change_queries(&mut self, user: &str, body: &str) -> Result<(), ApiError> {
        let change = CheckedChange::parse(body.as_bytes())?.admit(&self.caller(user, None)?.permit)?;
        self.engine.change_queries(change, user)
    }

    pub fn close(&mut self, number: u64) {
        self.sockets.remove(&number).into_iter().for_each(|socket| self.engine.close(socket.id));
    }

    /// Starts over with a new slot, which never streams the commits so far.
    pub fn restart(&mut self, log: &mut Log<'m>, now: i64) {
        self.engine.interrupt();
        self.events.retain(|_, event| !matches!(event, Event::StreamCommit(_)));
        self.last_sent = (log.last(), now);
        log.reveal_all(now);
        self.engine.resume(resync::visibility(&Snapshot::take(log, now)));
    }

    /// Schedules what the log's new commits and the engine call for. Gives the time at which to `run` next.
    pub fn plan(&mut self, log: &Log, now: i64) -> Option<i64> {
        for commit in self.last_sent.0 + 1..=log.last() {
            let lag = self.delay() + self.rng.i64(0..=self.lag_ms) * MILLISECOND;
            self.last_sent = (commit, self.last_sent.1.max(now + lag));
            self.schedule(self.last_sent.1, Event::StreamCommit(commit));
        }
        for action in Vec::from_iter(self.engine.take_actions()) {
            let Action::Resync(task) = action else { continue };
            self.schedule(now + task.delay().as_micros() as i64, Event::QueueResync(task));
        }
        while let Some(task) = self.engine.next_rerun(timestamp(now)) {
            self.schedule_soon(now, Event::Rerun(task));
        }
        let rested = self
            .engine
            .next_rerun_time()
            .map(|Timestamp(at)| clock::micros(at.as_millis() as i64 + 1).max(now + MILLISECOND));
        let first = self.events.keys().next().map(|(at, _)| *at).into_iter().chain(rested).min();
        self.sockets.values().any(Socket::has_ended).then_some(now).or(first)
    }

    /// Does all that is due, and gives what each stream is sent.
    pub fn run(&mut self, log: &mut Log<'m>, now: i64) -> Vec<(u64, Packet)> {
        self.tick(log, now);
        self.plan(log, now);
        while let Some(first) = self.events.first_entry().filter(|first| first.key().0 <= now) {
            let event = first.remove();
            self.handle(event, log, now);
            self.plan(log, now);
        }
        let packets: Vec<_> =
            self.sockets.iter_mut().filter_map(|(number, socket)| Some((*number, socket.read()?))).collect();
        packets.iter().filter(|(_, packet)| packet.is_last).for_each(|(number, _)| self.close(*number));
        packets
    }

    fn handle(&mut self, event: Event<'m>, log: &mut Log<'m>, now: i64) {
        match event {
            Event::StreamCommit(at) => self.stream_commit(log, at, now),
            Event::QueueResync(task) if task.subscriber.outbox.waiting_bytes() > 0 => {
                self.schedule(now + MILLISECOND, Event::QueueResync(task));
            }
            Event::QueueResync(task) => {
                if self.waiting.is_empty() {
                    self.schedule_soon(now, Event::TakeSnapshot);
                }
                self.waiting.push(*task);
            }
            Event::TakeSnapshot => {
                let tasks = self.waiting.drain(..).filter(|task| !task.has_ended()).collect();
                let event = Event::AskPostgres(self.engine.begin_resync(), Snapshot::take(log, now), tasks);
                self.schedule_soon(now, event);
            }
            Event::AskPostgres(began, snapshot, tasks) => {
                let mut answers = resync::answer_all(&mut self.engine, log, &snapshot, tasks);
                if let Some(put_off) = answers.pop_if(|_| self.rng.u8(..20) == 0) {
                    self.engine.turn_away(put_off.task, Unanswered::Later);
                }
                let (visibility, wal_end) = (resync::visibility(&snapshot), log.commits.len() as u64);
                self.schedule_soon(now, Event::CommitBarrier(AnsweredBatch { began, visibility, wal_end, answers }));
            }
            Event::CommitBarrier(batch) => {
                let number = self.rng.u128(..);
                let is_streaming = |event: &Event| matches!(event, Event::StreamCommit(_));
                let has_all = self.last_sent.0 == log.last() && !self.events.values().any(is_streaming);
                if self.engine.expect(number, batch) && has_all && self.rng.u8(..4) > 0 {
                    self.engine.admit_now(vec![number], timestamp(now));
                } else {
                    log.commit_barrier(number, now);
                }
            }
            Event::Rerun(task) => match self.rerun(&task, &Snapshot::take(log, now)) {
                Ok(result) => self.schedule_soon(now, Event::CommitRerunBarrier(task, Box::new(result))),
                Err(failure) => self.engine.fail_rerun(task, failure, timestamp(now)),
            },
            Event::CommitRerunBarrier(task, result) => {
                let number = self.rng.u128(..);
                self.engine.expect_rerun(number, task, *result, timestamp(now));
                log.commit_barrier(number, now);
            }
        }
    }

    /// Now and then Postgres gives no answer.
    fn rerun(&mut self, task: &RerunTask, snapshot: &Snapshot) -> Result<RerunResult, RerunFailure> {
        if !self.engine.wants_rerun(task) || self.rng.u8(..20) == 0 {
            return Err(RerunFailure::Unanswered);
        }
        let request = task.request(Limits { time_ms: u32::MAX, size_bytes: AMPLE_BYTES });
        task.result(resync::visibility(snapshot), snapshot.rerun(&request).map_err(RerunFailure::Refused)?)
    }

    /// Now and then a commit is too large to be held, or comes with a deploy or a change of roles.
    fn stream_commit(&mut self, log: &Log, at: usize, now: i64) {
        let commit = &log.commits[at];
        let mut effects = commit.effects();
        match self.rng.u8(..100) {
            0..3 => effects.resets = effects.changes.drain(..).map(|change| change.shape).collect(),
            3 => effects.redeclared = true,
            4 => self.engine.distrust_access(),
            _ => {}
        }
        let (cursor, xid) = (Cursor { seq: at as u64, time: commit.micros.cast_unsigned() }, Xid(at as u64));
        self.engine.commit(engine::Commit { cursor, xid, effects }, timestamp(now));
    }

    /// Makes up for the seconds since the last call.
    fn tick(&mut self, log: &Log, now: i64) {
        if now < self.last_tick + SECOND {
            return;
        }
        self.engine.observe(resync::visibility(&Snapshot::take(log, now)));
        self.quotas.renew();
        // No stream goes unread for longer, so the seconds before that had none.
        self.last_tick = self.last_tick.max(now - 15 * SECOND);
        while self.last_tick + SECOND <= now {
            self.last_tick += SECOND;
            self.engine.tick(timestamp(self.last_tick));
        }
    }

    fn caller(&self, user: &str, expires: Option<Timestamp>) -> Result<Admitted, ApiError> {
        let (role, claims) = ("ship_user".to_owned(), "{}".to_owned());
        let identity = Identity { role, user: user.to_owned(), claims, share: None, pre_request: None };
        Admitted::new(Caller::new(identity, expires), &self.quotas)
    }

    fn schedule(&mut self, at: i64, event: Event<'m>) {
        self.event_count += 1;
        self.events.insert((at, self.event_count), event);
    }

    fn schedule_soon(&mut self, now: i64, event: Event<'m>) {
        let at = now + self.delay();
        self.schedule(at, event);
    }

    /// Often none, and now and then long enough for several requests to pass.
    fn delay(&mut self) -> i64 {
        let most_ms = [0, 0, 0, 0, 0, 10, 10, 30, 100, 300][self.rng.usize(..10)];
        self.rng.i64(0..=most_ms) * MILLISECOND
    }
}

fn timestamp(micros: i64) -> Timestamp {
    Timestamp(Duration::from_millis(clock::millis(micros).cast_unsigned()))
}
