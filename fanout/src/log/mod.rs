//! Follows the log, and starts over with a new slot whenever the stream breaks.

mod monitor;
mod polling;
mod position;
mod relay;
mod slot;
mod standby;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::GenericClient;
use tokio::time::{Instant, sleep};

use self::monitor::Monitor;
pub use self::position::{Commit, Cursor, Progress, Visibility, Xid};
use self::relay::{Listener, Part, Publisher};
use self::slot::Slot;
use self::standby::Gate;
use crate::hub::Hub;
use crate::{Config, Database, Error, checkup};

const FLUSHED: &str = "SELECT (pg_current_wal_flush_lsn() - '0/0')::int8";
const RETRY_DELAYS: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));
/// Streams that began by polling must open again once the slot is there, so a slot gets this long first.
const SLOT_PATIENCE: Duration = Duration::from_secs(1);

pub async fn follow(database: Database, config: Config, hub: Arc<Hub>) {
    let mut delay = RETRY_DELAYS.0;
    loop {
        let started = Instant::now();
        let Err(error) = session(&database, &config, &hub).await;
        tracing::warn!("not reading the log: {error}");
        hub.interrupt(&format!("not reading the log: {error}"));
        delay = if started.elapsed() > RETRY_DELAYS.1 { RETRY_DELAYS.0 } else { RETRY_DELAYS.1.min(delay * 2) };
        sleep(delay).await;
    }
}

/// How far Postgres has flushed the WAL.
pub async fn flushed(client: &impl GenericClient) -> Result<u64, Error> {
    let statement = client.prepare_cached(FLUSHED).await?;
    Ok(client.query_one(&statement, &[]).await?.get::<_, i64>(0).cast_unsigned())
}

/// The life of one slot, which with NATS may be another node's.
async fn session(database: &Database, config: &Config, hub: &Hub) -> Result<Infallible, Error> {
    let (primary, client) = database.primary().await?;
    checkup::check(&client, &config.access).await?;
    // Both may write, and neither should wait for a standby that is away.
    client.batch_execute("SET LOCAL synchronous_commit = local; SELECT ship.arm(); SELECT ship.publish()").await?;
    let monitor = Monitor::new(client, &config.access.role, hub).await?;
    let meanwhile = async {
        sleep(SLOT_PATIENCE).await;
        polling::serve(&primary, &monitor, hub).await
    };
    let source = tokio::select! {
        source = Source::open(&primary, config, &monitor) => source?,
        Err(error) = meanwhile => return Err(error),
        Err(error) = monitor.name_blockers() => return Err(error),
    };
    hub.interrupt("starting");
    let watch = monitor.resume().await?;
    tracing::info!(through = if matches!(source, Source::Own(..)) { "slot" } else { "nats" }, "reading the log");
    tokio::select! {
        result = source.feed(&monitor, hub) => result,
        result = watch => result,
    }
}

enum Source {
    Own(Gate, Option<Publisher>),
    Relayed(Listener),
}

impl Source {
    async fn open(primary: &Database, config: &Config, monitor: &Monitor<'_>) -> Result<Self, Error> {
        let names = monitor.client.query_one("SELECT session_user::text, current_database()::text", &[]).await?;
        let name = format!("ship_{}", uuid::Uuid::new_v4().simple());
        let slot =
            Slot::create(primary.replication(names.get(0), names.get(1))?, name.clone(), monitor.near.subscribe());
        let source = if config.nats_url.is_empty() {
            Self::Own(Gate::new(slot.await?), None)
        } else {
            match relay::elect(&monitor.client, &config.nats_url, &name).await? {
                Part::Reader(publisher) => Self::Own(Gate::new(slot.await?), Some(publisher)),
                Part::Listener(listener) => Self::Relayed(listener),
            }
        };
        // A commit from just before the slot began is never streamed, so no join may start until snapshots see it.
        monitor.outlast(&mut monitor.writers().await?).await?;
        monitor.catch_up_standbys().await?;
        Ok(source)
    }

    async fn feed(mut self, monitor: &Monitor<'_>, hub: &Hub) -> Result<Infallible, Error> {
        loop {
            let progress = match &mut self {
                Self::Own(gate, _) => gate.next(monitor).await?,
                Self::Relayed(listener) => listener.next().await?,
            };
            if let Self::Own(_, Some(publisher)) = &mut self {
                publisher.publish(&progress).await?;
            }
            if let Some(commit) = progress.commit {
                let cursor = commit.cursor;
                hub.commit(commit);
                hub.metrics.lag.observe(cursor.age().as_secs_f64());
            }
            if !progress.barriers.is_empty() {
                hub.admit_now(progress.barriers);
            }
            hub.has_streamed(progress.reach);
            tokio::task::coop::consume_budget().await;
        }
    }
}
