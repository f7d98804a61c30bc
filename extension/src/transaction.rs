//! What the extension does as a transaction or a subtransaction ends.

use std::ffi::c_void;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, SubXactEvent, XactEvent};

use crate::capture;
use crate::declare::declaring;
use crate::declare::review::recheck;
use crate::features::erasure;
use crate::log::{self, standby};
use crate::pg::deferred::Deferred;
use crate::pg::session::read_write;
use crate::pg::{invalidation, memory};

/// Registers for good: pgrx's own callbacks are not cleared on `PREPARE TRANSACTION`.
pub fn register_callbacks() {
    // SAFETY: the functions live as long as the process.
    unsafe {
        pg_sys::RegisterXactCallback(Some(on_transaction), std::ptr::null_mut());
        pg_sys::RegisterSubXactCallback(Some(on_subtransaction), std::ptr::null_mut());
    }
}

/// Each step may leave work for those after it.
fn before_commit() {
    declaring::before_commit();
    capture::partitions::before_commit();
    log::finish();
    erasure::before_commit();
    invalidation::before_commit();
}

/// Only the events before the commit may fail: a panic in any other restarts the cluster.
#[pg_guard]
unsafe extern "C-unwind" fn on_transaction(event: XactEvent::Type, _argument: *mut c_void) {
    match event {
        _ if memory::is_exhausted() => {}
        XactEvent::XACT_EVENT_PRE_COMMIT | XactEvent::XACT_EVENT_PRE_PREPARE => read_write(before_commit),
        _ => {
            recheck::clear();
            log::clear();
            standby::clear();
            invalidation::end_transaction();
            capture::actions::ACTIONS.with(Deferred::clear);
            erasure::actions::ACTIONS.with(Deferred::clear);
        }
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    child: pg_sys::SubTransactionId,
    _parent: pg_sys::SubTransactionId,
    _argument: *mut c_void,
) {
    match event {
        _ if memory::is_exhausted() => {}
        SubXactEvent::SUBXACT_EVENT_START_SUB => log::begin_subtransaction(),
        SubXactEvent::SUBXACT_EVENT_COMMIT_SUB => log::commit_subtransaction(),
        SubXactEvent::SUBXACT_EVENT_ABORT_SUB => {
            capture::actions::ACTIONS.with(|all| all.roll_back(child));
            erasure::actions::ACTIONS.with(|all| all.roll_back(child));
            log::abort_subtransaction();
        }
        _ => {}
    }
}
