//! Applies posted writes. Those that are waiting share one round trip and one commit.

mod job;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use shiprel::format;
use shiprel::protocol::messages::{ApiError, ErrorCode};
use shiprel::protocol::rpc::{Applied, Batch, Group, Progress};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;
use tokio_postgres::types::Type;

use self::job::{Job, Next};
use super::database::Database;
use super::pool::{Pool, TIME_SLICE, millis};
use crate::config::Config;
use crate::engine::Charge;
use crate::error::Error;
use crate::fair_queue::FairQueue;
use crate::metrics::Metrics;

/// Each write is a subtransaction, and Postgres slows every snapshot once a transaction has 64.
const MAX_GROUP_WRITES: usize = 32;
/// A write with no company may take this long, before it makes way for the quick ones.
const LONE_TIME_SLICE: Duration = Duration::from_secs(1);
/// How long a group waits for a lock before it goes on without the write that needs it.
const GROUP_LOCK_TIMEOUT_MS: u32 = 25;
/// The same for a write that was blocked before. Those that wait their turn share it.
const BLOCKED_LOCK_TIMEOUT_MS: u32 = 500;
const BLOCKED_CONNECTIONS: usize = 2;
const APPLY: &str = "SELECT ship.apply($1)";
const RETRY_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
enum WriteClass {
    Grouped,
    /// For what may take long: `server` mutations, and writes that are large or have been slow.
    Alone,
    /// For a write that was blocked, so that nobody else waits with it.
    Blocked,
}

pub struct Writes {
    /// By class.
    queues: [FairQueue<Job>; 3],
    /// The clients that have a job in a class or in Postgres, each with its later jobs.
    clients: Mutex<HashMap<(String, String), VecDeque<Job>>>,
    pool: Pool,
    is_through_pooler: bool,
    statement_time: Duration,
    metrics: Arc<Metrics>,
    /// Told when a document has been edited.
    pub typed: Arc<Notify>,
}

impl Writes {
    pub fn start(database: &Database, config: &Config, metrics: Arc<Metrics>, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let connections = usize::from(config.write_connections);
        let classes = [
            (WriteClass::Grouped, connections),
            (WriteClass::Alone, connections),
            (WriteClass::Blocked, BLOCKED_CONNECTIONS),
        ];
        let writes = Arc::new(Self {
            queues: classes.map(|(_, workers)| FairQueue::new(workers)),
            clients: Mutex::default(),
            pool: Pool::new(database, classes.iter().map(|(_, workers)| workers).sum(), ""),
            is_through_pooler: config.pooler_url.is_some(),
            statement_time: config.statement_time(),
            metrics,
            typed: Arc::default(),
        });
        for class in classes.into_iter().flat_map(|(class, workers)| std::iter::repeat_n(class, workers)) {
            tasks.spawn(writes.clone().work(class));
        }
        writes
    }

    /// Resolves once every write of the batch is settled, or one cannot be. Dropping the future cancels the rest.
    pub async fn apply(&self, batch: Batch, charge: Charge) -> Result<Progress, ApiError> {
        let (reply, outcome) = oneshot::channel();
        self.accept(Job::new(batch, charge, reply)?);
        outcome.await.unwrap_or_else(|_| Err(ApiError::stopping()))
    }

    fn accept(&self, job: Job) {
        match self.clients().entry(job.client()) {
            Entry::Occupied(mut later) => return later.get_mut().push_back(job),
            Entry::Vacant(client) => drop(client.insert(VecDeque::new())),
        }
        self.move_on(job, Next::Continue);
    }

    async fn work(self: Arc<Self>, class: WriteClass) {
        let fits = |jobs: &[Job], next: &Job| {
            let weight: usize = jobs.iter().chain([next]).map(Job::weight).sum();
            class == WriteClass::Grouped && weight <= MAX_GROUP_WRITES && !jobs[0].is_large && !next.is_large
        };
        loop {
            let (mut jobs, turn) = self.queues[class as usize].take(fits).await;
            for job in jobs.extract_if(.., |job| job.is_abandoned() || job.has_waited(self.statement_time)) {
                self.move_on(
                    job,
                    Next::Reply(Err(ErrorCode::Busy.because("no connection for writes came free in time"))),
                );
            }
            if jobs.is_empty() {
                continue;
            }
            let result = self.call(&self.group(class, &jobs), || jobs.iter().all(Job::is_abandoned)).await;
            drop(turn);
            if self.settle(class, jobs, result) && class == WriteClass::Blocked {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    fn group(&self, class: WriteClass, jobs: &[Job]) -> Group {
        let (most, timeout) = match (class, jobs) {
            (WriteClass::Grouped, [_]) => (MAX_GROUP_WRITES, LONE_TIME_SLICE.min(self.statement_time)),
            (WriteClass::Grouped, _) => (MAX_GROUP_WRITES, TIME_SLICE),
            (WriteClass::Alone | WriteClass::Blocked, _) => (1, self.statement_time),
        };
        let lock_timeout_ms = match class {
            WriteClass::Grouped | WriteClass::Alone => GROUP_LOCK_TIMEOUT_MS,
            WriteClass::Blocked => {
                (BLOCKED_LOCK_TIMEOUT_MS / (1 + self.queues[class as usize].waiting() as u32)).max(5)
            }
        };
        Group {
            batches: jobs.iter().map(|job| job.next_batch(most)).collect(),
            lock_timeout_ms,
            timeout_ms: millis(timeout),
            is_alone: class != WriteClass::Grouped,
            refusal: jobs[0].refusal.clone().filter(|_| class != WriteClass::Grouped),
        }
    }

    async fn call(&self, group: &Group, is_abandoned: impl Fn() -> bool) -> Result<Vec<Applied>, Error> {
        let (mut connection, argument) = (self.pool.get().await?, format::encode(group));
        let (client, watch) = connection.split();
        let apply = async {
            // A pooler may not keep a prepared statement.
            if self.is_through_pooler {
                client.query_typed_one(APPLY, &[(&argument, Type::BYTEA)]).await
            } else {
                client.query_one(&client.prepare_cached(APPLY).await?, &[&argument]).await
            }
        };
        let applied = watch.run(apply, is_abandoned).await;
        if group.batches.iter().flat_map(|batch| &batch.writes).any(|write| write.call.name == shiprel::text::WRITE) {
            self.typed.notify_one();
        }
        Ok(format::decode(applied?.get(0))?)
    }

    /// Moves each job on, and returns whether one is blocked.
    fn settle(&self, class: WriteClass, jobs: Vec<Job>, mut result: Result<Vec<Applied>, Error>) -> bool {
        let verdicts = result.iter().flatten().flat_map(|batch| &batch.verdicts);
        verdicts.for_each(|verdict| self.metrics.count_write(verdict));
        let (had_company, was_alone, mut is_blocked) = (jobs.len() > 1, class != WriteClass::Grouped, false);
        let mut result = result.as_mut().map(|applied| applied.drain(..));
        for mut job in jobs {
            let next = match &mut result {
                Ok(applied) => applied.next().map_or(Next::Continue, |applied| job.advance(applied, was_alone)),
                Err(error) => job.after_failure(error, had_company, was_alone),
            };
            is_blocked |= matches!(next, Next::RetryAlone);
            self.move_on(job, next);
        }
        is_blocked
    }

    fn move_on(&self, job: Job, next: Next) {
        let client = job.client();
        let class = match next {
            Next::Continue if !job.is_next_large() => WriteClass::Grouped,
            Next::Continue | Next::RunAlone => WriteClass::Alone,
            Next::RetryAlone => WriteClass::Blocked,
            Next::Reply(outcome) => {
                let later = self.take_later(client);
                job.reply(outcome);
                return later.into_iter().for_each(|later| self.move_on(later, Next::Continue));
            }
        };
        self.queues[class as usize].push(&client.0, job);
    }

    /// The client's next job. With none, it is forgotten.
    fn take_later(&self, client: (String, String)) -> Option<Job> {
        let mut clients = self.clients();
        let later = clients.get_mut(&client).and_then(VecDeque::pop_front);
        if later.is_none() {
            clients.remove(&client);
        }
        later
    }

    fn clients(&self) -> MutexGuard<'_, HashMap<(String, String), VecDeque<Job>>> {
        self.clients.lock().expect("nothing panics under this lock")
    }
}
