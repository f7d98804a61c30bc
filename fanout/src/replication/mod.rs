//! Follows the log, and starts over with a new slot whenever the stream breaks.

mod monitor;
mod polling;

mod relay;
mod slot;
mod standby;
mod step;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use self::monitor::Monitor;
use self::relay::{Listener, Publisher, Role};
use self::slot::Slot;
use self::standby::StandbyGate;
use crate::clock;
use crate::config::Config;
use crate::error::Error;
use crate::hub::Hub;
use crate::postgres::{Database, checkup};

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
    Own(StandbyGate, Option<Publisher>),
    Relayed(Listener),
}

impl Source {
    async fn open(primary: &Database, config: &Config, monitor: &Monitor<'_>) -> Result<Self, Error> {
        let names = monitor.client.query_one("SELECT session_user::text, current_database()::text", &[]).await?;
        let name = format!("ship_{}", uuid::Uuid::new_v4().simple());
        let slot =
            Slot::create(primary.replication(names.get(0), names.get(1))?, name.clone(), monitor.near.subscribe());
        let source = if config.nats_url.is_empty() {
            Self::Own(StandbyGate::new(slot.await?), None)
        } else {
            match relay::elect(&monitor.client, &config.nats_url, &name).await? {
                Role::Reader(publisher) => Self::Own(StandbyGate::new(slot.await?), Some(publisher)),
                Role::Listener(listener) => Self::Relayed(listener),
            }
        };
        // A commit from just before the slot began is never streamed, so no resync may start until snapshots see it.
        monitor.outlast(&mut monitor.writers().await?).await?;
        monitor.catch_up_standbys().await?;
        Ok(source)
    }

    async fn feed(mut self, monitor: &Monitor<'_>, hub: &Hub) -> Result<Infallible, Error> {
        loop {
            let step = match &mut self {
                Self::Own(gate, _) => gate.next(monitor).await?,
                Self::Relayed(listener) => listener.next().await?,
            };
            if let Self::Own(_, Some(publisher)) = &mut self {
                publisher.publish(&step).await?;
            }
            if let Some(commit) = step.commit {
                let cursor = commit.cursor;
                hub.commit(commit);
                hub.metrics.lag.observe(clock::now().0.saturating_sub(cursor.timestamp().0).as_secs_f64());
            }
            if !step.barriers.is_empty() {
                hub.engine().admit_now(step.barriers, clock::now());
            }
            hub.has_streamed(step.reach);
            tokio::task::coop::consume_budget().await;
        }
    }
}
