//! A limit on the time of one part of a statement, which `statement_timeout` cannot give.

use std::ffi::c_int;

use pgrx::pg_sys;
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;

use super::catch::{Failure, in_subtransaction};

unsafe extern "C-unwind" {
    fn RegisterTimeout(id: c_int, handler: extern "C" fn()) -> c_int;
    fn enable_timeout_after(id: c_int, delay_ms: c_int);
    fn disable_timeout(id: c_int, keep_indicator: bool);
    fn get_timeout_indicator(id: c_int, reset_indicator: bool) -> bool;
}

thread_local! {
    // SAFETY: any id from `USER_TIMEOUT` on, whose value differs between versions, asks for a free one.
    static TIMEOUT: c_int = unsafe { pg_guard_ffi_boundary(|| RegisterTimeout(c_int::MAX, cancel)) };
}

pub enum Stopped {
    /// The time ran out.
    Late,
    Failed(Box<Failure>),
}

/// Runs `work` in a subtransaction, which is rolled back if it fails or takes longer than `limit_ms`. Calls do not
/// nest.
pub fn within<T>(limit_ms: u32, work: impl FnOnce() -> T) -> Result<T, Stopped> {
    let id = TIMEOUT.with(|id| *id);
    let outcome = in_subtransaction(|| {
        let _timer = Timer::start(id, limit_ms);
        work()
    });
    // SAFETY: the id is registered.
    let is_late = unsafe { get_timeout_indicator(id, true) };
    outcome.map_err(|failure| if is_late { Stopped::Late } else { Stopped::Failed(failure) })
}

/// It stops before the subtransaction ends, which nothing may interrupt.
struct Timer(c_int);

impl Timer {
    fn start(id: c_int, limit_ms: u32) -> Self {
        // SAFETY: the id is registered.
        unsafe { enable_timeout_after(id, limit_ms.try_into().unwrap_or(c_int::MAX)) };
        Self(id)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the id is registered. If the work ended before it noticed the cancellation, the next must not.
        unsafe {
            disable_timeout(self.0, true);
            if get_timeout_indicator(self.0, false) {
                (&raw mut pg_sys::QueryCancelPending).write_volatile(0);
            }
        }
    }
}

extern "C" fn cancel() {
    // SAFETY: this runs in a signal handler, and sets the flags that the handler of a cancel request sets.
    unsafe {
        (&raw mut pg_sys::QueryCancelPending).write_volatile(1);
        (&raw mut pg_sys::InterruptPending).write_volatile(1);
    }
}
