//! Checks the requests that open a stream or change one.

pub mod fields;
pub mod queries;
pub mod stream;
