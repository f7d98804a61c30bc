//! The steps of `ship.prune`. Each is small, and is a transaction of its own.

mod sweep;
mod trash;

use pgrx::{PgSqlErrorCode, extension_sql_file, pg_extern};

use crate::compile::problem::Problem;
use crate::compile::select::{holds, perform, select};
use crate::erasure;
use crate::pg::session::current_role;

extension_sql_file!("../../../sql/retention.sql", name = "retention", requires = ["captures", "patterns"]);

/// Waits for the step that is under way, and lets no other begin until the transaction ends. So
/// nothing is pruned under an older rule once a declaration has committed.
pub fn lock() {
    perform!("LOCK TABLE ship.holds IN SHARE ROW EXCLUSIVE MODE");
}

/// Keys are shredded as their rows go. This finds those that a hold kept, or a concurrent writer hid.
#[pg_extern(sql = false)]
fn prune_secrets(after: i64) -> Option<i64> {
    begin_step();
    erasure::sweep(None, after)
}

fn begin_step() {
    check_caller();
    lock();
}

pub fn check_caller() {
    if !holds(select!("SELECT to_json(ship.may_inspect(pg_get_userbyid($1), 0))", current_role())) {
        Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied to prune or to settle text")
            .hint("Connect as the owner of the database, or as a member of ship_fanout.")
            .raise();
    }
}
