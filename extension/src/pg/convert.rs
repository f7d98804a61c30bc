//! Values that cross between Postgres, the fanout and Rust.

use std::ffi::{CStr, CString, c_char};

use pgrx::PgSqlErrorCode;

use super::error::raise;

pub fn c_text(text: &str) -> CString {
    CString::new(text).unwrap_or_else(|_| {
        raise(PgSqlErrorCode::ERRCODE_CHARACTER_NOT_IN_REPERTOIRE, "text cannot hold a NUL character".to_owned(), None)
    })
}

/// Reads an argument from the fanout.
pub fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> T {
    shiprel::format::decode(bytes)
        .unwrap_or_else(|error| raise(PgSqlErrorCode::ERRCODE_PROTOCOL_VIOLATION, error.to_string(), None))
}

/// # Safety
/// `text` must be terminated.
pub unsafe fn owned(text: *const c_char) -> String {
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
