//! What each step of `ship.prune` begins with. A step is small, and is a transaction of its own.

use pgrx::PgSqlErrorCode;

use crate::pg::problem::Problem;
use crate::pg::select::{holds, perform, select};
use crate::pg::session::current_role;

pub fn begin_step() {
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

/// Waits for the step that is under way, and lets no other begin until the transaction ends. So
/// nothing is pruned under an older rule once a declaration has committed.
pub fn lock() {
    perform!("LOCK TABLE ship.holds IN SHARE ROW EXCLUSIVE MODE");
}
