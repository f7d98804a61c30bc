//! Running out of memory. Rust would abort the backend, and Postgres would then restart the whole cluster.
//!
//! What a writer's values make large is allocated with [`reserve`], which fails the statement. Any other allocation
//! that fails ends its own session.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_char, c_int};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pgrx::{PgLogLevel, PgSqlErrorCode, pg_sys};

use super::error::raise;

/// The caller of the allocator is ready for a null.
static MAY_FAIL: AtomicBool = AtomicBool::new(false);
static IS_EXHAUSTED: AtomicBool = AtomicBool::new(false);

/// Makes room for `more` items, or raises an error.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        MAY_FAIL.store(true, Relaxed);
        let outcome = items.try_reserve(more);
        MAY_FAIL.store(false, Relaxed);
        if outcome.is_err() {
            raise(PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY, "out of memory".to_owned(), None);
        }
    }
}

pub fn copy(bytes: &[u8]) -> Vec<u8> {
    let mut copy = Vec::new();
    reserve(&mut copy, bytes.len());
    copy.extend_from_slice(bytes);
    copy
}

/// Appends to a buffer through [`reserve`].
pub struct Appender<'a>(pub &'a mut Vec<u8>);

impl std::io::Write for Appender<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        reserve(self.0, bytes.len());
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Whether the session is ending inside an allocation. Our state may then be borrowed, so callbacks must leave it
/// alone.
pub fn is_exhausted() -> bool {
    IS_EXHAUSTED.load(Relaxed)
}

struct Allocator;

// Unit tests run outside Postgres.
#[cfg_attr(not(test), global_allocator)]
#[cfg_attr(test, expect(dead_code))]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: it is the system's allocator, except that it may exit the process. It never unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        checked(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}

#[inline]
fn checked(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() && !MAY_FAIL.load(Relaxed) {
        end_session(bytes);
    }
    memory
}

/// pgrx's own reports allocate and unwind, and an allocator may do neither.
#[cold]
fn end_session(bytes: usize) {
    unsafe extern "C" {
        fn errstart(level: c_int, domain: *const c_char) -> bool;
        fn errcode(code: c_int) -> c_int;
        fn errmsg_internal(format: *const c_char, ...) -> c_int;
        fn errdetail_internal(format: *const c_char, ...) -> c_int;
        fn errfinish(file: *const c_char, line: c_int, function: *const c_char);
    }

    IS_EXHAUSTED.store(true, Relaxed);
    // SAFETY: this is what `ereport(FATAL, …)` expands to. It rolls back and exits, and never jumps.
    unsafe {
        pg_sys::error_context_stack = std::ptr::null_mut();
        errstart(PgLogLevel::FATAL as c_int, std::ptr::null());
        errcode(PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY as c_int);
        errmsg_internal(c"out of memory".as_ptr());
        errdetail_internal(c"ship_sync failed on a request of size %zu.".as_ptr(), bytes);
        errfinish(c"memory.rs".as_ptr(), 0, c"end_session".as_ptr());
    }
}
