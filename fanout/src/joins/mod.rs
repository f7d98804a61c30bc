//! The one way onto the stream of commits: read a snapshot, then commit a barrier.
//!
//! First load, backfill, eviction, a slow consumer and a reset all come through here.

mod read;
mod snapshot;
mod ticket;

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::Pool;
use shiprel::format;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;
use tokio_postgres::IsolationLevel;

pub use self::read::{Answer, Found};
pub use self::snapshot::Rows;
pub use self::ticket::{Basis, Held, Queue, Ticket, queue};
use crate::error::ApiError;
use crate::hub::{Arrivals, Hub, Tick};
use crate::{Database, Error};

/// The most joins that share a snapshot and a barrier.
const MAX_BATCH: usize = 64;
/// - A subquery in a policy is costed once per row though it runs hashed, and that would set off a
///   compilation that takes longer than the query.
/// - A join gives way to a migration before Postgres looks for a deadlock and aborts either.
/// - A node that hangs in the middle of a join does not hold its locks for good.
const SETTINGS: &str = "SET jit = off; SET lock_timeout = '200ms';
    SET idle_in_transaction_session_timeout = '30s'; SET tcp_user_timeout = '30s'";

/// Joins are admitted in turn, by one worker per connection.
pub fn start(
    database: &Database,
    workers: usize,
    hub: &Arc<Hub>,
    tickets: mpsc::UnboundedReceiver<Ticket>,
    tasks: &mut JoinSet<()>,
) {
    let (pool, tickets) = (database.pool(workers, SETTINGS), Arc::new(Mutex::new(tickets)));
    for _ in 0..workers {
        tasks.spawn(work(pool.clone(), hub.clone(), tickets.clone()));
    }
}

async fn work(pool: Pool, hub: Arc<Hub>, queue: Arc<Mutex<mpsc::UnboundedReceiver<Ticket>>>) {
    let mut tickets = Vec::new();
    while queue.lock().await.recv_many(&mut tickets, MAX_BATCH).await > 0 {
        while hub.is_full() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }

        tickets.retain(|ticket| !ticket.subscriber.outbox.has_ended());
        let (began, barrier) = (hub.begin_join(), uuid::Uuid::new_v4().as_u128());
        hub.metrics.joins.inc_by(tickets.len() as u64);
        let mut answers = Vec::new();
        let result = join(&pool, &hub, (began, barrier), &mut tickets, &mut answers).await;
        if !matches!(result, Ok(Barrier::Committed)) {
            answers.extend(hub.abandon_join(began, barrier).into_iter().flat_map(|arrivals| arrivals.answers));
        }
        if let Err(cause) = result {
            let error = ApiError::unavailable("run queries", &cause);
            let unanswered = tickets.drain(..).chain(answers.into_iter().map(|answer| answer.ticket));
            unanswered.for_each(|ticket| ticket.subscriber.fail(&error));
        }
    }
}

enum Barrier {
    Committed,
    Unneeded,
}

async fn join(
    pool: &Pool,
    hub: &Hub,
    (began, barrier): (Tick, u128),
    tickets: &mut Vec<Ticket>,
    answers: &mut Vec<Answer>,
) -> Result<Barrier, Error> {
    if tickets.is_empty() {
        return Ok(Barrier::Unneeded);
    }
    let mut client = pool.get().await?;
    let transaction =
        client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).read_only(true).start().await?;
    let (visibility, wal_end) = read::read(&transaction, hub, tickets, answers).await?;
    // Dropping it queues the rollback ahead of the barrier, and saves a round trip.
    drop(transaction);
    if answers.is_empty() {
        return Ok(Barrier::Unneeded);
    }
    hub.expect(barrier, Arrivals { began, visibility, wal_end, answers: std::mem::take(answers) });
    let statement = client.prepare_cached("SELECT ship.barrier($1)").await?;
    client.execute(&statement, &[&format::encode(&barrier)]).await?;
    Ok(Barrier::Committed)
}
