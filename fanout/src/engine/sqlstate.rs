//! Which of Postgres's errors are worth another try.

use shiprel::log::fact::is_transient;

/// Whether work that failed with `sqlstate` needs more memory or temporary space than Postgres will give it.
pub fn is_exhausted(sqlstate: &str) -> bool {
    ["53200", "53400"].contains(&sqlstate)
}

/// Whether such work may well succeed as it is, later.
pub fn may_pass(sqlstate: &str) -> bool {
    is_transient(sqlstate) && !is_exhausted(sqlstate)
}
