//! Asks Postgres for what the log does not tell.

use std::convert::Infallible;
use std::time::Duration;

use shiprel::format;
use shiprel::log::fact::Confirmation;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use crate::engine::{Visibility, Xid};
use crate::error::Error;
use crate::hub::Hub;
use crate::postgres::{FLUSHED, checkup};

const PULSE: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(20);

/// The xids that are in use in this database. One that is being prepared is in the first list, the second, or both.
const WRITERS: &str = "
    SELECT ARRAY(SELECT backend_xid::text::oid FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL),
      ARRAY(SELECT transaction::text::oid FROM pg_prepared_xacts WHERE database = current_database())";
const SETTINGS: &str = "
    SELECT current_setting('synchronous_standby_names') <> '', current_setting('synchronous_commit') NOT IN ('off', 'local')";

pub struct Monitor<'a> {
    pub client: Client,
    pulse: Statement,
    standbys: Statement,
    role: &'a str,
    hub: &'a Hub,
    /// Some recent transaction id.
    pub near: watch::Sender<Xid>,
}

struct Pulse {
    visibility: Visibility,
    fingerprint: String,
}

/// How far the synchronous standbys have come, for each [`Confirmation`]. With none, that is as far as the primary.
#[derive(Clone, Copy)]
pub struct Standbys([u64; 3]);

impl Standbys {
    pub fn have(self, confirmation: Confirmation, position: u64) -> bool {
        self.0[confirmation as usize] >= position
    }
}

impl<'a> Monitor<'a> {
    pub async fn new(client: Client, role: &'a str, hub: &'a Hub) -> Result<Self, Error> {
        let pulse = client.prepare(include_str!("pulse.sql")).await?;
        let standbys = client.prepare("SELECT ship.confirmed(), pg_current_snapshot()::text").await?;
        Ok(Self { client, pulse, standbys, role, hub, near: watch::Sender::new(Xid(0)) })
    }

    /// Waits until these transactions have ended.
    pub async fn outlast(&self, open: &mut Vec<u32>) -> Result<(), Error> {
        while !open.is_empty() {
            sleep(RETRY_DELAY).await;
            self.forget_ended(open).await?;
        }
        Ok(())
    }

    /// Returns whether there were any.
    pub async fn forget_ended(&self, open: &mut Vec<u32>) -> Result<bool, Error> {
        let still = self.writers().await?;
        Ok(open.extract_if(.., |xid| !still.contains(xid)).count() > 0)
    }

    /// A crash or a cancel makes a commit visible that the synchronous standbys may lack, and resyncs would read it.
    pub async fn catch_up_standbys(&self) -> Result<(), Error> {
        let row = self.ask(SETTINGS, &[]).await?;
        if row.get(0) {
            // Resyncs that pass a waiting commit need an earlier one to stand at.
            self.ask("SELECT ship.barrier($1)", &[&format::encode(&0_u128)]).await?;
            if row.get(1) {
                self.await_standbys(Confirmation::Written).await?;
            }
        }
        Ok(())
    }

    /// Lets streams open, and returns what must then run beside the log's source.
    pub async fn resume(&self) -> Result<impl Future<Output = Result<Infallible, Error>>, Error> {
        let Pulse { visibility, mut fingerprint } = self.pulse().await?;
        self.hub.resume(visibility);
        Ok(async move {
            loop {
                sleep(PULSE).await;
                let pulse = self.pulse().await?;
                self.hub.engine().observe(pulse.visibility);
                if std::mem::replace(&mut fingerprint, pulse.fingerprint) != fingerprint {
                    self.hub.engine().distrust_access();
                }
            }
        })
    }

    pub async fn name_blockers(&self) -> Result<Infallible, Error> {
        loop {
            sleep(PULSE).await;
            if let Some(reason) = checkup::blockers(&self.client).await? {
                self.explain(&reason);
            }
        }
    }

    /// If the node serves no streams, tells the operator what it waits for.
    fn explain(&self, reason: &str) {
        if self.hub.status().borrow().as_ref().is_err_and(|known| known != reason) {
            tracing::warn!("{reason}");
            self.hub.interrupt(reason);
        }
    }

    pub async fn writers(&self) -> Result<Vec<u32>, Error> {
        let row = self.ask(WRITERS, &[]).await?;
        Ok([0, 1].map(|list| row.get::<_, Vec<u32>>(list)).concat())
    }

    pub async fn prepared(&self) -> Result<Vec<u32>, Error> {
        Ok(self.ask(WRITERS, &[]).await?.get(1))
    }

    /// The snapshot is from the same moment.
    pub async fn standbys(&self) -> Result<(Standbys, Visibility), Error> {
        let row = self.ask(&self.standbys, &[]).await?;
        let positions: Vec<i64> = row.get(0);
        Ok((Standbys(std::array::from_fn(|at| positions[at].cast_unsigned())), row.get::<_, &str>(1).parse()?))
    }

    /// Waits until they have all that the primary has now.
    pub async fn await_standbys(&self, confirmation: Confirmation) -> Result<(), Error> {
        let (position, started) = (self.ask(FLUSHED, &[]).await?.get::<_, i64>(0).cast_unsigned(), Instant::now());
        while !self.standbys().await?.0.have(confirmation, position) {
            if started.elapsed() > PULSE {
                self.explain("reading the log can start only once the standbys in synchronous_standby_names are back");
            }
            sleep(RETRY_DELAY).await;
        }
        Ok(())
    }

    async fn pulse(&self) -> Result<Pulse, Error> {
        let row = self.ask(&self.pulse, &[&self.role]).await?;
        if !row.get::<_, bool>("is_published") {
            return Err(Error::Database("the publication ship_sync no longer has the log".to_owned()));
        }
        self.hub.metrics.retained_wal.set(row.get("retained_wal_bytes"));
        let visibility: Visibility = row.get::<_, &str>("snapshot").parse()?;
        self.near.send_replace(visibility.xmax);
        Ok(Pulse { visibility, fingerprint: row.get("fingerprint") })
    }

    async fn ask<S>(&self, statement: &S, arguments: &[&(dyn ToSql + Sync)]) -> Result<Row, Error>
    where
        S: tokio_postgres::ToStatement + Sync + ?Sized,
    {
        let row = timeout(TIMEOUT, self.client.query_one(statement, arguments)).await;
        Ok(row.map_err(|_| Error::Database("Postgres does not answer".to_owned()))??)
    }
}
