//! Follows the log, and starts over with a new slot whenever the stream breaks.

mod position;
mod relay;
mod slot;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::GenericClient;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::{Client, Statement};

pub use self::position::{Commit, Cursor, Progress, Visibility, Xid};
use self::relay::{Listener, Part, Publisher};
use self::slot::Slot;
use crate::hub::Hub;
use crate::{Config, Database, Error, checkup};

const PULSE: Duration = Duration::from_secs(1);
const PULSE_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAYS: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));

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
    let statement = client.prepare_cached("SELECT (pg_current_wal_flush_lsn() - '0/0')::int8").await?;
    Ok(client.query_one(&statement, &[]).await?.get::<_, i64>(0).cast_unsigned())
}

/// The life of one slot, which with NATS may be another node's.
async fn session(database: &Database, config: &Config, hub: &Hub) -> Result<Infallible, Error> {
    let (primary, client) = database.primary().await?;
    checkup::check(&client, &config.access).await?;
    // Both may write, and neither should wait for a standby that is away.
    client.batch_execute("SET synchronous_commit = local; SELECT ship.arm(); SELECT ship.publish()").await?;
    let names = client.query_one("SELECT session_user::text, current_database()::text", &[]).await?;
    let pulse = client.prepare(include_str!("pulse.sql")).await?;
    let monitor = Monitor { pulse, client, role: &config.access.role, hub };

    let (near, name) = (watch::Sender::new(Xid(0)), format!("ship_{}", uuid::Uuid::new_v4().simple()));
    let slot = Slot::create(primary.replication(names.get(0), names.get(1))?, name.clone(), near.subscribe());
    let open = async {
        if config.nats_url.is_empty() {
            return Ok(Source::Own(slot.await?.into(), None));
        }
        Ok(match relay::elect(&monitor.client, &config.nats_url, &name).await? {
            Part::Reader(publisher) => Source::Own(slot.await?.into(), Some(publisher)),
            Part::Listener(listener) => Source::Relayed(listener),
        })
    };
    let source = monitor.naming_blockers(open).await?;
    let first = monitor.naming_blockers(monitor.outlast_open_transactions()).await?;
    near.send_replace(first.visibility.xmax);
    hub.resume(first.visibility);
    tracing::info!(through = if matches!(source, Source::Own(..)) { "slot" } else { "nats" }, "reading the log");
    tokio::select! {
        result = source.feed(hub) => result,
        result = monitor.watch(first.fingerprint, near) => result,
    }
}

enum Source {
    Own(Box<Slot>, Option<Publisher>),
    Relayed(Listener),
}

impl Source {
    async fn feed(mut self, hub: &Hub) -> Result<Infallible, Error> {
        loop {
            let progress = match &mut self {
                Self::Own(slot, _) => slot.next().await?,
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
            hub.has_streamed(progress.reach);
            tokio::task::coop::consume_budget().await;
        }
    }
}

/// Asks Postgres for what the log does not tell.
struct Monitor<'a> {
    client: Client,
    pulse: Statement,
    role: &'a str,
    hub: &'a Hub,
}

struct Pulse {
    visibility: Visibility,
    fingerprint: String,
}

impl Monitor<'_> {
    async fn pulse(&self) -> Result<Pulse, Error> {
        let row = timeout(PULSE_TIMEOUT, self.client.query_one(&self.pulse, &[&self.role])).await;
        let row = row.map_err(|_| Error::Database("Postgres does not answer".to_owned()))??;
        if let Some(problem) = row.get("problem") {
            return Err(Error::Database(problem));
        }
        self.hub.metrics.retained_wal.set(row.get("retained_wal_bytes"));
        Ok(Pulse { visibility: row.get::<_, &str>("snapshot").parse()?, fingerprint: row.get("fingerprint") })
    }

    async fn watch(&self, mut fingerprint: String, near: watch::Sender<Xid>) -> Result<Infallible, Error> {
        loop {
            sleep(PULSE).await;
            let pulse = self.pulse().await?;
            near.send_replace(pulse.visibility.xmax);
            self.hub.observe(pulse.visibility);
            if std::mem::replace(&mut fingerprint, pulse.fingerprint) != fingerprint {
                self.hub.distrust_access();
            }
        }
    }

    /// A transaction that committed just before the slot began is never streamed, yet stays
    /// invisible while it waits for a standby. No join may start until snapshots see it.
    async fn outlast_open_transactions(&self) -> Result<Pulse, Error> {
        let own = self.client.query_one("SELECT pg_current_xact_id()::text::int8", &[]).await?;
        loop {
            let pulse = self.pulse().await?;
            if pulse.visibility.xmin.0 > own.get::<_, i64>(0).cast_unsigned() {
                return Ok(pulse);
            }
            sleep(RETRY_DELAYS.0).await;
        }
    }

    /// Waits for `work`, meanwhile telling the operator which transactions hold it up.
    async fn naming_blockers<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let report = async {
            let mut reported = None;
            loop {
                sleep(PULSE).await;
                let blockers = checkup::blockers(&self.client).await?;
                if let Some(reason) = blockers.filter(|reason| reported.as_ref() != Some(reason)) {
                    tracing::warn!("{reason}");
                    self.hub.interrupt(&reason);
                    reported = Some(reason);
                }
            }
        };
        tokio::select! {
            result = work => result,
            result = report => result,
        }
    }
}
