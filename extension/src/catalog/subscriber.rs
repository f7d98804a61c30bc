//! A database that logical replication is filling from another, with the extension's own tables among the rest.
//!
//! Its facts and declarations arrive from the publisher. Any that it made itself would collide with those.

use crate::pg::cache::{Cache, cache};
use crate::pg::select::{holds, select};

cache!(static IS_SUBSCRIBER: Cache<(), bool>);

pub fn is_subscriber() -> bool {
    let query = || {
        holds(select!(
            "SELECT to_json(true) FROM pg_subscription_rel JOIN pg_subscription ON oid = srsubid
             WHERE srrelid = 'ship.log'::regclass AND subenabled LIMIT 1"
        ))
    };
    *IS_SUBSCRIBER.with(|known| known.get((), || (query(), Vec::new())))
}

/// Whether this process applies changes whose facts it is sent too. It may still be at work after its subscription
/// was disabled.
pub fn is_applying_log() -> bool {
    // SAFETY: a plain read of the process's state.
    (unsafe { pgrx::pg_sys::IsLogicalWorker() })
        && holds(select!("SELECT to_json(true) FROM pg_subscription_rel WHERE srrelid = 'ship.log'::regclass LIMIT 1"))
}
