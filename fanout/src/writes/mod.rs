//! Applies posted writes. Those that are waiting share one round trip and one commit.

mod job;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use deadpool_postgres::Pool;
use shiprel::format;
use shiprel::rpc::{Applied, Batch, Group, Progress};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;
use tokio_postgres::types::Type;

use self::job::{Job, Next};
use crate::error::{ApiError, Code};
use crate::metrics::Metrics;
use crate::{Config, Database, Error};

/// Each write is a subtransaction, and Postgres slows every snapshot once a transaction has 64.
const MAX_GROUP_WRITES: usize = 32;
const MAX_WAITING_BYTES: usize = 128 << 20;
/// How long a group waits for a lock before it goes on without the write that needs it.
const GROUP_LOCK_TIMEOUT_MS: u32 = 25;
/// The same for a write that was blocked before. Those that wait their turn share it.
const BLOCKED_LOCK_TIMEOUT_MS: u32 = 500;
const BLOCKED_CONNECTIONS: usize = 2;
const APPLY: &str = "SELECT ship.apply($1)";
const RETRY_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Grouped,
    /// For `server` mutations, which may take long.
    Alone,
    /// For a write that was blocked, so that nobody else waits with it.
    Blocked,
}

pub struct Writes {
    state: Mutex<State>,
    /// By lane.
    arrived: [Notify; 3],
    pool: Pool,
    is_through_pooler: bool,
    metrics: Arc<Metrics>,
    /// Told when a document has been edited.
    pub typed: Arc<Notify>,
}

#[derive(Default)]
struct State {
    lanes: [VecDeque<Job>; 3],
    /// The clients that have a job in a lane or in Postgres, each with its later jobs.
    clients: HashMap<(String, String), VecDeque<Job>>,
    waiting_bytes: usize,
}

impl Writes {
    pub fn start(database: &Database, config: &Config, metrics: Arc<Metrics>, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let connections = usize::from(config.write_connections);
        // Each is opened when it is first needed.
        let pool = database.pool(connections * 2 + BLOCKED_CONNECTIONS, "");
        let writes = Arc::new(Self {
            state: Mutex::default(),
            arrived: Default::default(),
            pool,
            is_through_pooler: config.pooler_url.is_some(),
            metrics,
            typed: Arc::default(),
        });
        let lanes = [Lane::Grouped, Lane::Alone].repeat(connections);
        for lane in lanes.into_iter().chain([Lane::Blocked; BLOCKED_CONNECTIONS]) {
            tasks.spawn(writes.clone().work(lane));
        }
        writes
    }

    /// Resolves once every write of the batch is settled, or one cannot be.
    pub async fn apply(&self, batch: Batch) -> Result<Progress, ApiError> {
        let (reply, outcome) = oneshot::channel();
        self.accept(Job::new(batch, reply))?;
        outcome.await.unwrap_or_else(|_| Err(Code::Unavailable.because("the fanout is stopping")))
    }

    fn accept(&self, job: Job) -> Result<(), ApiError> {
        let mut state = self.lock();
        if state.waiting_bytes > MAX_WAITING_BYTES {
            return Err(Code::Busy.because(format!("more than {} MB of writes are waiting", MAX_WAITING_BYTES >> 20)));
        }
        state.waiting_bytes += job.size_bytes;
        let client = job.client();
        if let Some(later) = state.clients.get_mut(&client) {
            later.push_back(job);
        } else {
            state.clients.insert(client, VecDeque::new());
            self.enqueue(&mut state, job, Lane::Grouped);
        }
        Ok(())
    }

    async fn work(self: Arc<Self>, lane: Lane) {
        loop {
            let Some((jobs, group)) = self.take(lane) else {
                self.arrived[lane as usize].notified().await;
                continue;
            };
            let result = self.call(&group).await;
            if self.settle(jobs, result) && lane == Lane::Blocked {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    fn take(&self, lane: Lane) -> Option<(Vec<Job>, Group)> {
        let queue = &mut self.lock().lanes[lane as usize];
        let (mut room, lock_timeout_ms) = match lane {
            Lane::Grouped => (MAX_GROUP_WRITES, GROUP_LOCK_TIMEOUT_MS),
            Lane::Alone => (1, GROUP_LOCK_TIMEOUT_MS),
            Lane::Blocked => (1, (BLOCKED_LOCK_TIMEOUT_MS / queue.len().max(1) as u32).max(5)),
        };
        let (mut jobs, mut batches) = (Vec::new(), Vec::new());
        while let Some(job) = queue.pop_front_if(|job| jobs.is_empty() || job.remaining().max(1) <= room) {
            batches.push(job.next_batch(room));
            room = room.saturating_sub(job.remaining().max(1));
            jobs.push(job);
        }
        if !queue.is_empty() {
            self.arrived[lane as usize].notify_one();
        }
        (!jobs.is_empty()).then_some((jobs, Group { batches, lock_timeout_ms, is_alone: lane != Lane::Grouped }))
    }

    async fn call(&self, group: &Group) -> Result<Vec<Applied>, Error> {
        let (client, argument) = (self.pool.get().await?, format::encode(group));
        // A pooler may not keep a prepared statement.
        let applied = if self.is_through_pooler {
            client.query_typed_one(APPLY, &[(&argument, Type::BYTEA)]).await
        } else {
            client.query_one(&client.prepare_cached(APPLY).await?, &[&argument]).await
        };
        if group.batches.iter().flat_map(|batch| &batch.writes).any(|write| write.call.name == shiprel::text::WRITE) {
            self.typed.notify_one();
        }
        Ok(format::decode(applied?.get(0))?)
    }

    /// Moves each job on, and returns whether one is blocked.
    fn settle(&self, mut jobs: Vec<Job>, result: Result<Vec<Applied>, Error>) -> bool {
        let steps: Vec<Next> = match result {
            Ok(applied) => {
                applied.iter().flat_map(|batch| &batch.verdicts).for_each(|verdict| self.metrics.count_write(verdict));
                let mut applied = applied.into_iter();
                jobs.iter_mut()
                    .map(|job| applied.next().map_or(Next::Continue, |applied| job.advance(applied)))
                    .collect()
            }
            Err(error) => jobs.iter().map(|job| job.after_failure(&error, jobs.len() > 1)).collect(),
        };
        let is_blocked = steps.iter().any(|next| matches!(next, Next::RetryAlone));
        let mut state = self.lock();
        for (job, next) in jobs.into_iter().zip(steps) {
            match next {
                Next::Continue => self.enqueue(&mut state, job, Lane::Grouped),
                Next::RunAlone => self.enqueue(&mut state, job, Lane::Alone),
                Next::RetryAlone => self.enqueue(&mut state, job, Lane::Blocked),
                Next::Reply(outcome) => {
                    let client = job.client();
                    state.waiting_bytes -= job.size_bytes;
                    match state.clients.get_mut(&client).and_then(VecDeque::pop_front) {
                        Some(later) => self.enqueue(&mut state, later, Lane::Grouped),
                        None => drop(state.clients.remove(&client)),
                    }
                    job.reply(outcome);
                }
            }
        }
        is_blocked
    }

    fn enqueue(&self, state: &mut State, job: Job, lane: Lane) {
        state.lanes[lane as usize].push_back(job);
        self.arrived[lane as usize].notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}
