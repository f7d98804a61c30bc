//! Rows of the log that are already written. Only inserts are published, so no fanout sees them change.

use pgrx::{PgMemoryContexts, PgSqlErrorCode};
use shiprel::Value;
use shiprel::format::{self, LOG_FORMAT};
use shiprel::log::fact::Fact;

use crate::pg::error::raise;
use crate::pg::memory::Appender;
use crate::pg::select::{peek, perform};
use crate::pg::statement::own_statement;

/// The facts of a row, with their seals on.
pub fn decode(row: &[u8]) -> Vec<Fact> {
    let facts = format::log_items(row).and_then(Iterator::collect);
    facts.unwrap_or_else(|error| raise(PgSqlErrorCode::ERRCODE_DATA_CORRUPTED, error.to_string(), None))
}

/// Stores `facts` as row `id`, unless they are what `row` holds.
pub fn replace(id: i64, row: &[u8], facts: &[Fact]) {
    let mut bytes = vec![LOG_FORMAT];
    facts.iter().for_each(|fact| format::append(Appender(&mut bytes), fact));
    if bytes != row {
        perform!("UPDATE ship.log SET facts = $2 WHERE ctid = ANY ($1::tid[])", locate(vec![id]), &bytes[..]);
    }
}

/// Gives these rows the present time.
pub fn stamp(ids: Vec<i64>) {
    perform!("UPDATE ship.log SET at = (SELECT clock_timestamp()) WHERE ctid = ANY ($1::tid[])", locate(ids));
}

/// Every writer inserts into the last page of the log's index. An update through that index would lock the page, and
/// `SERIALIZABLE` writers of unrelated rows would fail.
fn locate(ids: Vec<i64>) -> Vec<String> {
    peek!("SELECT to_json(ctid) FROM ship.log WHERE id = ANY ($1)", ids)
}

/// Hands over each row past `after` and up to `last`, with about 4 MB of them in memory at a time.
pub fn each(mut after: i64, last: i64, mut visit: impl FnMut(i64, &[u8])) {
    loop {
        let start = after;
        // Arguments are copied into the current context, which would otherwise come to hold the whole log.
        // SAFETY: nothing that is allocated in the new context is kept.
        unsafe {
            PgMemoryContexts::new("ship log rows").switch_to(|_| {
                for row in next(start, last) {
                    let [Value::BigInt(id), Value::Bytes(facts)] = &row[..] else { unreachable!("neither is null") };
                    visit(*id, facts);
                    after = *id;
                }
            });
        }
        if after == start {
            return;
        }
    }
}

own_statement!(fn next(after: i64, last: i64) -> write = "
    SELECT id, facts FROM (
      SELECT id, facts, pg_catalog.sum(pg_catalog.octet_length(facts)) OVER earlier AS bytes_before
      FROM (
        SELECT id, facts FROM ship.log WHERE id OPERATOR(pg_catalog.>) $1 AND id OPERATOR(pg_catalog.<=) $2
        ORDER BY id LIMIT 64) next
      WINDOW earlier AS (ORDER BY id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)) weighed
    WHERE COALESCE(bytes_before, 0) OPERATOR(pg_catalog.<) 4194304 ORDER BY id");
