//! Deriving all that is not dumped from the declarations, after a restore, a move or an update.

use pgrx::{PgSqlErrorCode, pg_sys};

use super::review::scope::Review;
use super::review::{demotion, or_warn};
use crate::catalog::subscriber;
use crate::hooks::{self, Feature};
use crate::log;
use crate::pg::cache;
use crate::pg::oid::oids;
use crate::pg::problem::Problem;
use crate::pg::select::{change, holds, perform, select};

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
    if subscriber::is_subscriber() {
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
    renew_generated();
    let everything = oids(select!("SELECT to_json(object) FROM ship.dependencies"));
    if demotion::allowing_demotion(|| Review::of(everything).lenient().run()).unwrap_or(true) {
        log::redeclared();
    }
}

/// Makes what an earlier version or a restore has left in users' schemas the same as what its declarations would make
/// now.
fn renew_generated() {
    let catalog_changes = cache::invalidations();
    for view in oids(select!("SELECT to_json(roster::oid) FROM ship.shorthands WHERE roster IS NOT NULL")) {
        or_warn(|| {
            perform!("SELECT ship.renew_memberships($1)", view);
            Ok(())
        });
    }
    hooks::features().for_each(Feature::renew);
    if holds(change!("SELECT to_json(ship.carry_vouches_over())")) || cache::invalidations() != catalog_changes {
        log::redeclared();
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
