//! What surrounds every change to declarations: arming before it, and a recheck as it commits.

use std::cell::Cell;

use pgrx::pg_extern;

use super::arming::{self, is_armed};
use super::review::{publish, recheck};
use crate::pg::problem::{Outcome, or_raise};
use crate::pg::select::{holds, select};

thread_local! {
    /// Our own DDL fires our event triggers, which must leave it alone.
    static IS_DECLARING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which changes or checks declarations. They are checked again if a concurrent migration commits first.
pub fn exclusively<T>(work: impl FnOnce() -> Outcome<T>) -> T {
    declaring(|| {
        arming::prepare();
        recheck::begin();
        or_raise(work())
    })
}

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

/// Checks this transaction's declarations again, if another migration has committed since it began.
pub fn before_commit() {
    if let Some(review) = recheck::take_outdated() {
        declaring(|| or_raise(publish(review, false)));
    }
}

/// Whether the running DDL is the extension's own.
pub fn is_declaring() -> bool {
    IS_DECLARING.get()
}

fn declaring<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_DECLARING.set(self.0);
        }
    }
    let _restore = Restore(IS_DECLARING.replace(true));
    work()
}
