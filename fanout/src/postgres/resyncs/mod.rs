//! Carries out the engine's resyncs: reads a snapshot, then commits a barrier.

mod batch;
mod rows;
mod views;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use self::batch::Batch;
use super::barrier;
use super::database::Database;
use super::pool::Pool;
use super::visibility::begin_read;
use crate::clock;
use crate::config::Config;
use crate::engine::{AnsweredBatch, Tick};
use crate::error::Error;
use crate::hub::Hub;
use crate::resync_queue::ResyncQueue;

/// The most resyncs that share a snapshot and a barrier.
const MAX_BATCH: usize = 64;

struct Resyncs {
    queue: ResyncQueue,
    pool: Pool,
    hub: Arc<Hub>,
    statement_time: Duration,
}

/// Resyncs are admitted in turn, by one worker per connection.
pub fn start(database: &Database, config: &Config, hub: &Arc<Hub>, queue: ResyncQueue, tasks: &mut JoinSet<()>) {
    let workers = config.join_connections.into();
    let pool = Pool::new(database, workers, barrier::SETTINGS);
    let resyncs = Arc::new(Resyncs { queue, pool, hub: hub.clone(), statement_time: config.statement_time() });
    for _ in 0..workers {
        tasks.spawn(resyncs.clone().work());
    }
}

enum Barrier {
    /// Or it will be, since it has been committed.
    Reached,
    Unneeded,
}

impl Resyncs {
    async fn work(self: Arc<Self>) {
        let (hub, mut most) = (&*self.hub, MAX_BATCH);
        loop {
            let (mut tasks, turn) = self.queue.take(most).await;
            tasks.retain(|task| !task.has_ended());
            if tasks.is_empty() {
                continue;
            }
            let (began, barrier, count) = (hub.engine().begin_resync(), uuid::Uuid::new_v4().as_u128(), tasks.len());
            hub.metrics.resyncs.inc_by(count as u64);
            let mut batch = Batch::new(hub, tasks, turn, self.statement_time);
            let result = self.resync((began, barrier), &mut batch).await;
            if !matches!(result, Ok(Barrier::Reached)) {
                batch.answers.extend(hub.engine().abandon_resync(began, barrier));
            }
            // The grants of a resync that is put off are computed in vain.
            most = (2 * if batch.put_off > 0 { count - batch.put_off } else { most }).clamp(2, MAX_BATCH);
            if let Err(cause) = result {
                batch.fail(|| cause.while_doing("run queries"));
            }
        }
    }

    async fn resync(&self, (began, barrier): (Tick, u128), batch: &mut Batch<'_>) -> Result<Barrier, Error> {
        let mut connection = self.pool.get().await?;
        let (client, watch) = connection.split();
        let transaction = begin_read(client, batch.cause).await?;
        let (visibility, wal_end) = batch.read(&transaction, watch).await?;
        // Dropping it queues the rollback ahead of the barrier, and saves a round trip.
        drop(transaction);
        if batch.answers.is_empty() {
            return Ok(Barrier::Unneeded);
        }
        if watch.has_cancelled() {
            drop(connection);
            connection = self.pool.get().await?;
        }
        let answered = AnsweredBatch { began, visibility, wal_end, answers: std::mem::take(&mut batch.answers) };
        let may_skip = self.hub.engine().expect(barrier, answered);
        let routed = self.hub.routed().filter(|_| may_skip);
        let has_caught_up = routed.zip(batch.read_until).is_some_and(|(routed, read_until)| routed >= read_until);
        if has_caught_up || !barrier::commit(connection.split().0, barrier, routed).await? {
            self.hub.engine().admit_now(vec![barrier], clock::now());
        }
        Ok(Barrier::Reached)
    }
}
