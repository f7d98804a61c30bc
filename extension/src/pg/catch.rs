//! Catching errors, and what a client may be told of them.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;

use pgrx::pg_sys::panic::CaughtError;
use pgrx::{PgLogLevel, PgMemoryContexts, PgTryBuilder, pg_guard, pg_sys};
use shiprel::log::fact::Refusal;

use super::cache;

const MAX_MESSAGE_BYTES: usize = 1024;

/// An error that was caught. Until it is raised again or a subtransaction is rolled back,
/// Postgres is in no state to do anything else.
pub struct Failure {
    pub sqlstate: String,
    pub message: String,
    pub constraint: Option<String>,
    /// The whole error, if Postgres raised it and not this extension.
    pub original: Option<NonNull<pg_sys::ErrorData>>,
    pub caught: CaughtError,
    /// The catalog changed while the work ran.
    met_migration: bool,
    /// It came from a `RAISE` in PL/pgSQL, so it is a verdict whatever its SQLSTATE.
    pub is_raised: bool,
}

impl Failure {
    /// What a client may be told. `DETAIL` prints whole rows, so it is never included, and
    /// Postgres's messages about bad data quote a value, which may be a stored one.
    pub fn refusal(&self, user: &str) -> Refusal {
        // A statement that waited for a migration's lock is then parsed again from its old text.
        // The next attempt compiles anew, and tells whether anything is really wrong.
        if self.met_migration
            && !self.is_raised
            && ["42", "3F", "0A"].iter().any(|class| self.sqlstate.starts_with(class))
        {
            let message = "the schema changed meanwhile".to_owned();
            return Refusal { sqlstate: "40001".to_owned(), message, constraint: None };
        }
        let message = match &self.sqlstate[..] {
            _ if self.original.is_none() || self.is_raised => &self.message,
            "22P02" if self.message.ends_with(&format!(": \"{user}\"")) => {
                &format!("the token's \"sub\" does not fit: {}", self.message)
            }
            "22001" | "22012" => &self.message,
            "22003" => "a number is out of range",
            other if other.starts_with("22") => "a value is not valid for its type",
            _ => &self.message,
        };
        Refusal {
            sqlstate: self.sqlstate.clone(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].replace('\0', " "),
            constraint: self.constraint.clone(),
        }
    }
}

/// Runs `work`, and returns its error with the fields that pgrx drops: the constraint's name, and
/// any SQLSTATE that is not built in.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Box<Failure>> {
    let invalidations = cache::invalidations();
    // SAFETY: the context callback is unlinked before `kept` goes out of scope. On an error,
    // pgrx restores the stack to what it was at the failing call, which has it on top.
    let kept = ErrorCopy { home: unsafe { pg_sys::CurrentMemoryContext }, last: Cell::new(None) };
    let outcome = unsafe {
        let mut callback = pg_sys::ErrorContextCallback {
            previous: pg_sys::error_context_stack,
            callback: Some(copy_error),
            arg: (&raw const kept).cast_mut().cast(),
        };
        pg_sys::error_context_stack = &raw mut callback;
        let outcome =
            PgTryBuilder::new(AssertUnwindSafe(|| Ok(work()))).catch_others(|caught| Err(Box::new(caught))).execute();
        pg_sys::error_context_stack = callback.previous;
        outcome
    };
    outcome.map_err(|caught| {
        let (CaughtError::PostgresError(report)
        | CaughtError::ErrorReport(report)
        | CaughtError::RustPanic { ereport: report, .. }) = &*caught;
        let original = kept.last.get().filter(|_| matches!(*caught, CaughtError::PostgresError(_)));
        // SAFETY: the copy lives in the caller's memory context.
        let data = original.map(|data| unsafe { data.as_ref() });
        Box::new(Failure {
            sqlstate: sqlstate(data.map_or(report.sql_error_code() as i32, |data| data.sqlerrcode)),
            message: report.message().to_owned(),
            constraint: data.and_then(|data| optional_text(data.constraint_name)),
            is_raised: data.and_then(|data| optional_text(data.funcname)).is_some_and(|name| name == "exec_stmt_raise"),
            original,
            caught: *caught,
            met_migration: cache::invalidations() != invalidations,
        })
    })
}

/// Runs `work` in a subtransaction, which is rolled back if it fails.
pub fn in_subtransaction<T>(work: impl FnOnce() -> T) -> Result<T, Box<Failure>> {
    // SAFETY: this is the sequence that PL/pgSQL runs for a block with an exception handler.
    unsafe {
        let (context, owner) = (pg_sys::CurrentMemoryContext, pg_sys::CurrentResourceOwner);
        pg_sys::BeginInternalSubTransaction(std::ptr::null());
        pg_sys::CurrentMemoryContext = context;
        let outcome = catch(work);
        match outcome {
            Ok(_) => pg_sys::ReleaseCurrentSubTransaction(),
            Err(_) => pg_sys::RollbackAndReleaseCurrentSubTransaction(),
        }
        pg_sys::CurrentMemoryContext = context;
        pg_sys::CurrentResourceOwner = owner;
        outcome
    }
}

struct ErrorCopy {
    home: pg_sys::MemoryContext,
    last: Cell<Option<NonNull<pg_sys::ErrorData>>>,
}

/// Postgres calls this while it reports a message, which is the last moment that it is whole.
#[pg_guard]
unsafe extern "C-unwind" fn copy_error(kept: *mut c_void) {
    // SAFETY: `catch` passes its own `ErrorCopy`, and owns every copy that is stored there.
    unsafe {
        let kept = &*kept.cast::<ErrorCopy>();
        let copy = PgMemoryContexts::For(kept.home).switch_to(|_| pg_sys::CopyErrorData());
        let is_error = (*copy).elevel >= PgLogLevel::ERROR as i32;
        let unwanted = if is_error { kept.last.replace(NonNull::new(copy)) } else { NonNull::new(copy) };
        if let Some(data) = unwanted {
            pg_sys::FreeErrorData(data.as_ptr());
        }
    }
}

fn sqlstate(packed: i32) -> String {
    (0..5).map(|place| char::from(b'0' + ((packed >> (6 * place)) & 0x3f) as u8)).collect()
}

fn optional_text(text: *const c_char) -> Option<String> {
    // SAFETY: the text fields of an error are null or terminated.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
