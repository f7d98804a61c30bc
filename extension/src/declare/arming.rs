//! Deriving all that is not dumped from the declarations, after a restore, a move or an update.

use pgrx::{PgSqlErrorCode, pg_extern, pg_sys};

use super::review::Review;
use super::{exclusively, mutations, patterns};
use crate::compile::problem::Problem;
use crate::compile::select::{holds, oids, perform, select};
use crate::{cache, replica};

#[pg_extern(sql = false)]
fn arm() {
    ensure_armed();
}

/// Takes no lock and writes nothing if the declarations are armed already.
pub fn ensure_armed() {
    let is_declared = || holds(select!("SELECT to_json(EXISTS (TABLE ship.synced) OR EXISTS (TABLE ship.functions))"));
    if !is_armed() && is_declared() {
        exclusively(|| Ok(()));
    }
}

/// 0.1.0 stored the cluster's identifier alone.
pub fn is_armed() -> bool {
    holds(select!(
        "SELECT to_json(true) FROM ship.armed WHERE system_identifier IN ($1, $2)",
        database_identifier(),
        system_identifier()
    ))
}

/// Readies the derived rows for a change to declarations, or says why there can be none.
pub fn prepare() {
    check_version();
    if replica::is_subscriber() {
        unready("this database is still a subscriber of another's ship.log")
            .hint("Once the move is complete, disable or drop the subscription.")
            .raise();
    }
    if is_armed() {
        return;
    }
    perform!("LOCK TABLE ship.armed IN EXCLUSIVE MODE");
    if is_armed() {
        return;
    }
    perform!("SELECT ship.start_over($1)", database_identifier());
    patterns::renew();
    let everything = oids(select!("SELECT to_json(object) FROM ship.dependencies"));
    if mutations::allowing_demotion(|| Review::of(everything).lenient().run()).unwrap_or(true) {
        cache::redeclared();
    }
}

fn check_version() {
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    let stored: Vec<String> = select!("SELECT to_json(extversion) FROM pg_extension WHERE extname = 'ship_sync'");
    if stored != [VERSION] {
        unready(&format!("this database has ship_sync {}, and this session has loaded {VERSION}", stored.concat()))
            .hint("Run ALTER EXTENSION ship_sync UPDATE, and reconnect the sessions that are older than the installed files.")
            .raise();
    }
}

fn unready(message: &str) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message)
}

/// Derived rows hold oids, which mean nothing in another database. Logical replication copies them all the same.
fn database_identifier() -> i64 {
    // SAFETY: a plain read of what was set when the backend began.
    system_identifier() ^ i64::from(u32::from(unsafe { pg_sys::MyDatabaseId }))
}

fn system_identifier() -> i64 {
    // SAFETY: a plain read of the control file's copy in shared memory.
    unsafe { pg_sys::GetSystemIdentifier() }.cast_signed()
}
