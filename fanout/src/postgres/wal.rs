//! Where the write-ahead log ends.

use deadpool_postgres::GenericClient;

use crate::error::Error;

pub const FLUSHED: &str = "SELECT (pg_current_wal_flush_lsn() - '0/0')::int8";

/// How far Postgres has flushed the WAL.
pub async fn flushed(client: &impl GenericClient) -> Result<u64, Error> {
    let statement = client.prepare_cached(FLUSHED).await?;
    Ok(client.query_one(&statement, &[]).await?.get::<_, i64>(0).cast_unsigned())
}
