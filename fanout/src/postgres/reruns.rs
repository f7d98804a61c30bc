//! Carries out the engine's reruns: runs a query, then commits a barrier.

use std::sync::Arc;

use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::protocol::rerun::Reran;
use shiprel::protocol::rpc::Limits;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::barrier;
use super::database::Database;
use super::pool::{Pool, millis};
use super::visibility::begin_read;
use crate::clock;
use crate::config::Config;
use crate::engine::{RerunFailure, RerunResult, RerunTask};
use crate::error::Error;
use crate::hub::Hub;

const RERUN: &str = "SELECT pg_current_snapshot()::text, ship.rerun($1)";

struct Reruns {
    pool: Pool,
    hub: Arc<Hub>,
    limits: Limits,
}

/// The engine starts no more reruns than there are connections.
pub async fn carry_out(
    database: Database,
    config: Config,
    hub: Arc<Hub>,
    mut tasks: mpsc::UnboundedReceiver<RerunTask>,
) {
    // Parallel workers would take time that no share counts.
    let settings = format!("{}; SET max_parallel_workers_per_gather = 0", barrier::SETTINGS);
    let limits = Limits { time_ms: millis(config.statement_time()), size_bytes: hub.budget.rerun_bytes() };
    let pool = Pool::new(&database, config.rerun_connections.into(), &settings);
    let (reruns, mut running) = (Arc::new(Reruns { pool, hub, limits }), JoinSet::new());
    while let Some(task) = tasks.recv().await {
        while running.try_join_next().is_some() {}
        running.spawn(reruns.clone().rerun(task));
    }
}

impl Reruns {
    async fn rerun(self: Arc<Self>, task: RerunTask) {
        let (hub, began) = (&*self.hub, Instant::now());
        let outcome = self.read(&task).await.unwrap_or_else(|cause| {
            tracing::warn!("cannot run a query again: {cause}");
            Err(RerunFailure::Unanswered)
        });
        hub.metrics.count_rerun(&outcome, began.elapsed());
        let result = match outcome {
            Ok(result) => result,
            Err(failure) => return hub.engine().fail_rerun(task, failure, clock::now()),
        };
        let number = uuid::Uuid::new_v4().as_u128();
        hub.engine().expect_rerun(number, task, result, clock::now());
        if let Err(cause) = self.commit_barrier(number).await {
            tracing::warn!("cannot commit the barrier of a rerun: {cause}");
            hub.engine().abandon_rerun(number, clock::now());
        }
    }

    async fn read(&self, task: &RerunTask) -> Result<Result<RerunResult, RerunFailure>, Error> {
        let (mut connection, argument) = (self.pool.get().await?, format::encode(&task.request(self.limits)));
        let (client, watch) = connection.split();
        let transaction = begin_read(client, task.cause).await?;
        let statement = transaction.prepare_cached(RERUN).await?;
        let row =
            watch.run(transaction.query_one(&statement, &[&argument]), || !self.hub.engine().wants_rerun(task)).await;
        if watch.has_cancelled() {
            return Ok(Err(RerunFailure::Unanswered));
        }
        let row = row?;
        watch.has_read(row.get::<_, &[u8]>(1).len());
        let visibility = row.get::<_, &str>(0).parse()?;
        let answer = format::decode::<Result<Reran, Refusal>>(row.get(1))?;
        Ok(answer.map_err(RerunFailure::Refused).and_then(|reran| task.result(visibility, reran)))
    }

    async fn commit_barrier(&self, number: u128) -> Result<(), Error> {
        barrier::commit(self.pool.get().await?.split().0, number, None).await.map(drop)
    }
}
