//! Runs the engine in a real node: gives it one lock and a clock, and carries out what it asks.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use shiprel::protocol::messages::ApiError;
use tokio::sync::{mpsc, watch};

use crate::clock;
use crate::config::Config;
use crate::engine::{
    Action, Budget, Commit, Engine, LivePeriod, Notice, Quotas, RerunLimits, RerunTask, Timestamp, Visibility,
};
use crate::metrics::Metrics;
use crate::resync_queue::ResyncQueue;

/// A node that stops lets its streams go this far apart, unless that would take too long.
const DRAIN_STEP: Duration = Duration::from_millis(10);
/// Deadlines are by a clock that may be set while the node sleeps.
const MAX_SLEEP: Duration = Duration::from_secs(1);

pub struct Hub {
    /// The lock puts all that happens to streams in commit order.
    engine: Mutex<Engine>,
    resyncs: ResyncQueue,
    notices: mpsc::UnboundedSender<Notice>,
    /// The engine's next deadline, or an earlier one. It changes only under the lock.
    alarm: watch::Sender<Option<Timestamp>>,
    /// Whether the log is being read, or why not. It changes only under the lock.
    status: watch::Sender<Result<(), String>>,
    /// Every commit before this position in the WAL has been routed.
    streamed: watch::Sender<u64>,
    /// The same if it is certain, and otherwise zero. A poll can miss a commit that is flushed and not yet visible.
    routed: AtomicU64,
    pub budget: Budget,
    pub metrics: Arc<Metrics>,
}

impl Hub {
    pub fn new(config: &Config, resyncs: ResyncQueue, notices: mpsc::UnboundedSender<Notice>) -> Self {
        let budget = Budget::new(config.memory_bytes);
        let mut engine = Engine::new(budget.clone(), config.history_bytes, config.stream_bytes);
        engine
            .limit_reruns(RerunLimits { connections: config.rerun_connections.into(), percent: config.rerun_percent });
        Self {
            engine: Mutex::new(engine),
            alarm: watch::Sender::new(None),
            resyncs,
            notices,
            status: watch::Sender::new(Err("starting".to_owned())),
            streamed: watch::Sender::new(0),
            routed: AtomicU64::new(0),
            budget,
            metrics: Arc::default(),
        }
    }

    pub fn engine(&self) -> LockedEngine<'_> {
        // A panic left the routes in no known state, and a node that stops loses nothing.
        LockedEngine { engine: self.engine.lock().unwrap_or_else(|_| std::process::abort()), hub: self }
    }

    pub fn status(&self) -> watch::Receiver<Result<(), String>> {
        self.status.subscribe()
    }

    pub fn streamed(&self) -> watch::Receiver<u64> {
        self.streamed.subscribe()
    }

    pub fn routed(&self) -> Option<u64> {
        Some(self.routed.load(SeqCst)).filter(|position| *position > 0)
    }

    /// Call it after each commit, and whenever the slot has been read further without one.
    pub fn has_streamed(&self, position: u64) {
        self.routed.store(position, SeqCst);
        self.has_polled(position);
    }

    pub fn has_polled(&self, position: u64) {
        self.streamed.send_replace(position);
    }

    /// Every commit that `visibility` does not see will be streamed.
    pub fn resume(&self, visibility: Visibility) {
        let mut engine = self.engine();
        engine.resume(visibility);
        self.status.send_modify(|status| *status = Ok(()));
    }

    /// Commits may be missed from here on, so every stream ends.
    pub fn interrupt(&self, reason: &str) {
        let mut engine = self.engine();
        self.status.send_modify(|status| *status = Err(reason.to_owned()));
        self.has_streamed(0);
        engine.interrupt();
    }

    pub fn commit(&self, commit: Commit) {
        self.engine().commit(commit, clock::now());
    }

    /// Gives a function that sends one event, unless the live period is over. Rows wait for as long as it is held.
    pub fn beside_rows(&self) -> impl Fn(LivePeriod, &[Bytes]) -> bool {
        let (engine, now) = (self.engine(), clock::now());
        move |period, pieces| engine.send_beside_rows(period, pieces, now)
    }

    pub async fn keep_time(self: Arc<Self>, quotas: Arc<Quotas>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            quotas.renew();
            self.engine().tick(clock::now());
        }
    }

    /// Calls the engine at each of its deadlines: when a grant expires, and when a rerun may start.
    pub async fn meet_deadlines(self: Arc<Self>, reruns: mpsc::UnboundedSender<RerunTask>) {
        let mut alarm = self.alarm.subscribe();
        loop {
            let wait = alarm.borrow_and_update().map_or(MAX_SLEEP, |at| at.0.saturating_sub(clock::now().0));
            if !wait.is_zero() && tokio::time::timeout(wait.min(MAX_SLEEP), alarm.changed()).await.is_ok() {
                continue;
            }
            {
                let (mut engine, now) = (self.engine(), clock::now());
                engine.expire(now);
                std::iter::from_fn(|| engine.next_rerun(now)).for_each(|task| drop(reruns.send(task)));
                self.alarm.send_replace(None);
            }
            tokio::task::yield_now().await;
        }
    }

    /// Ends the streams one by one, in no order, so that the other nodes do not get all their clients at once.
    pub async fn drain(&self, limit: Duration) {
        let (ids, started) = (self.engine().stream_ids(), tokio::time::Instant::now());
        let step = DRAIN_STEP.min(limit / ids.len().max(1) as u32);
        for (id, turn) in ids.into_iter().zip(0..) {
            tokio::time::sleep_until(started + step * turn).await;
            self.engine().fail(id, &ApiError::stopping());
        }
    }

    pub fn report(&self) -> String {
        self.metrics.streams.set(self.engine().stream_count() as i64);
        let (stale, since) = self.engine().stale_results();
        self.metrics.stale_results.set(stale as i64);
        self.metrics.result_age.set(since.map_or(0.0, |since| clock::now().0.saturating_sub(since.0).as_secs_f64()));
        self.metrics.queued.set(self.budget.node.unsent_bytes() as i64);
        self.metrics.memory.set(self.budget.node.used_bytes() as i64);
        self.metrics.reading.set(self.status.borrow().is_ok().into());
        self.metrics.to_text()
    }
}

/// Carries out the engine's actions just before it lets go of the lock, which keeps them in order.
pub struct LockedEngine<'a> {
    engine: MutexGuard<'a, Engine>,
    hub: &'a Hub,
}

impl Drop for LockedEngine<'_> {
    fn drop(&mut self) {
        for action in self.engine.take_actions() {
            match action {
                Action::Resync(task) => self.hub.resyncs.submit(*task),
                Action::Notify(notice) => drop(self.hub.notices.send(notice)),
            }
        }
        if let Some(next) = self.engine.next_expiry().into_iter().chain(self.engine.next_rerun_time()).min() {
            self.hub.alarm.send_if_modified(|alarm| {
                let is_sooner = alarm.is_none_or(|at| next < at);
                if is_sooner {
                    *alarm = Some(next);
                }
                is_sooner
            });
        }
    }
}

impl Deref for LockedEngine<'_> {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl DerefMut for LockedEngine<'_> {
    fn deref_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }
}
