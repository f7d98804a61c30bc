//! Keeps presence from overtaking the log.
//!
//! A state can arrive before a revocation that was committed earlier has been streamed. So it waits until the log
//! has been read as far as Postgres had flushed it, by when every stream that lost access is suspended.

use crate::postgres::wal::flushed;
use std::time::Duration;

use deadpool_postgres::Pool;
use shiprel::format;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::error::Error;
use crate::postgres::Database;

/// An open transaction can leave half a record flushed, which cannot be read until somebody commits.
const PATIENCE: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Fence {
    pool: Pool,
    streamed: watch::Receiver<u64>,
}

impl Fence {
    pub fn new(database: &Database, streamed: watch::Receiver<u64>) -> Self {
        Self { pool: database.pool(1, "SET statement_timeout = '10s'"), streamed }
    }

    pub async fn pass(&mut self) -> Result<(), Error> {
        let late = |_| Error::Database(format!("the log is more than {} s behind", TIMEOUT.as_secs()));
        timeout(TIMEOUT, self.wait()).await.map_err(late)?
    }

    async fn wait(&mut self) -> Result<(), Error> {
        let client = self.pool.get().await?;
        let flushed = flushed(&client).await?;
        if timeout(PATIENCE, self.streamed.wait_for(|streamed| *streamed >= flushed)).await.is_err() {
            client.execute("SELECT ship.barrier($1)", &[&format::encode(&0_u128)]).await?;
            self.streamed.wait_for(|streamed| *streamed >= flushed).await.expect("the hub outlives presence");
        }
        Ok(())
    }
}
