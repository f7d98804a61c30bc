//! Has Postgres write what people have typed into its columns.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::Pool;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::database::Database;
use crate::error::Error;

const ROUND: Duration = Duration::from_millis(250);
/// A node may die before it has done so for its own clients.
const IDLE_ROUND: Duration = Duration::from_secs(10);

pub async fn keep_settling(database: Database, typed: Arc<Notify>) {
    let pool = database.pool(1, "SET statement_timeout = '30s'");
    loop {
        _ = timeout(IDLE_ROUND, typed.notified()).await;
        loop {
            sleep(ROUND).await;
            match settle(&pool).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => break tracing::warn!("cannot write typing into its columns: {error}"),
            }
        }
    }
}

/// Returns whether any column was behind.
async fn settle(pool: &Pool) -> Result<bool, Error> {
    Ok(pool.get().await?.query_one("CALL ship.settle_text(only_paused => true)", &[]).await?.get(0))
}
