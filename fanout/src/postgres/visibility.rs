//! Begins the transaction of a resync or a rerun, once snapshots see the commit that has called for it.

use std::time::Duration;

use deadpool_postgres::{Object, Transaction};
use tokio_postgres::IsolationLevel;

use crate::engine::Xid;
use crate::error::Error;

/// A commit can stay invisible for as long as a standby is away, so the wait ends after these.
const PAUSES_MS: [u64; 6] = [1, 2, 4, 8, 16, 32];
const IS_VISIBLE: &str = "SELECT pg_visible_in_snapshot($1::int8::text::xid8, pg_current_snapshot())";

/// All its statements read one snapshot.
pub async fn begin_read(client: &mut Object, cause: Option<Xid>) -> Result<Transaction<'_>, Error> {
    await_visible(client, cause).await?;
    Ok(client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).read_only(true).start().await?)
}

/// Postgres streams a commit just before it makes that commit visible. On a busy machine, a read that the commit has
/// called for would often miss it, and have to run again.
async fn await_visible(client: &Object, commit: Option<Xid>) -> Result<(), Error> {
    let Some(Xid(xid)) = commit else { return Ok(()) };
    let statement = client.prepare_cached(IS_VISIBLE).await?;
    for pause_ms in PAUSES_MS {
        if client.query_one(&statement, &[&xid.cast_signed()]).await?.get(0) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(pause_ms)).await;
    }
    Ok(())
}
