//! Enforces retention, so that nobody has to schedule it.

use std::time::Duration;

use tokio::time::sleep;

use super::database::Database;
use crate::error::Error;

/// A node that restarts often must still get to it, but not while its clients are all resyncing.
const FIRST_PASS: Duration = Duration::from_secs(60);

pub async fn keep_pruning(database: Database, pause: Duration) {
    sleep(pause.min(FIRST_PASS)).await;
    loop {
        if let Err(error) = prune(&database).await {
            tracing::warn!("cannot prune: {error}");
        }
        sleep(pause).await;
    }
}

/// One node prunes at a time. The lock ends with the connection.
async fn prune(database: &Database) -> Result<(), Error> {
    let client = database.connect().await?;
    if client.query_one("SELECT pg_try_advisory_lock(hashtextextended('ship.prune', 0))", &[]).await?.get(0) {
        // The role's timeout would count the whole pass as one statement.
        client.batch_execute("SET statement_timeout = 0").await?;
        client.batch_execute("CALL ship.prune()").await?;
    }
    Ok(())
}
