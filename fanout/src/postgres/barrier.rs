//! What resyncs and reruns have in common: they read a snapshot, and then mark the log.

use deadpool_postgres::Object;
use shiprel::format;

use crate::error::Error;

/// - A subquery in a policy is costed once per row though it runs hashed, and that would set off a
///   compilation that takes longer than the query.
/// - The node keeps the time, and refuses a query that passes it. The role's own limit would have it tried for ever.
/// - A read that meets a lock waits in the node and not on a connection, so it holds up no other and no migration.
/// - A node that hangs in the middle of a read does not hold its locks for good.
pub const SETTINGS: &str = "SET jit = off; SET statement_timeout = 0; SET lock_timeout = '2ms';
    SET idle_in_transaction_session_timeout = '30s'; SET tcp_user_timeout = '30s'";
/// The barrier may have to wait for another session that extends the log.
const BARRIER: &str = "SELECT set_config('lock_timeout', '1s', true), ship.barrier($1)
    WHERE pg_current_wal_insert_lsn() - '0/0' IS DISTINCT FROM $2::int8";

/// Returns whether it did. It does not if the WAL ends at `unless_at`.
pub async fn commit(client: &Object, number: u128, unless_at: Option<u64>) -> Result<bool, Error> {
    let (statement, unless_at) = (client.prepare_cached(BARRIER).await?, unless_at.map(u64::cast_signed));
    Ok(client.execute(&statement, &[&format::encode(&number), &unless_at]).await? > 0)
}
