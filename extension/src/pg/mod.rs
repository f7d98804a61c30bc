//! Safe forms of the Postgres facilities that pgrx leaves raw.

pub mod entry;
pub mod error;
pub mod memory;
pub mod session;
pub mod statement;
