//! The `ship_sync` extension: compiles declarations, applies mutations and captures every write.

mod args;
mod cache;
mod capture;
mod codec;
mod compile;
mod deadline;
mod declare;
mod erasure;
mod fork;
mod history;
mod identity;
mod log;
mod orders;
mod pg;
mod plan;
mod polling;
mod pre_request;
mod read;
mod replica;
mod result;
mod retention;
mod standby;
mod stored;
mod text;
mod trail;
mod transaction;
mod tree;
mod undo;
mod write;

use std::ffi::CString;

use pgrx::{PgSqlErrorCode, extension_sql_file, pg_guard};

use crate::pg::error::raise;

pgrx::pg_module_magic!();

extension_sql_file!("../../sql/log.sql", name = "log", bootstrap);
extension_sql_file!("../../sql/writes.sql", name = "writes");
extension_sql_file!("../../sql/fanout.sql", name = "fanout");
extension_sql_file!("../../sql/status.sql", name = "status", requires = ["presence"]);
extension_sql_file!("../../sql/rights.sql", name = "rights", finalize);

#[pg_guard]
pub extern "C-unwind" fn _PG_init() {
    cache::register_callbacks();
    transaction::register_callbacks();
}

/// Reads an argument from the fanout.
fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> T {
    shiprel::format::decode(bytes)
        .unwrap_or_else(|error| raise(PgSqlErrorCode::ERRCODE_PROTOCOL_VIOLATION, error.to_string(), None))
}

fn c_text(text: &str) -> CString {
    CString::new(text).unwrap_or_else(|_| {
        raise(PgSqlErrorCode::ERRCODE_CHARACTER_NOT_IN_REPERTOIRE, "text cannot hold a NUL character".to_owned(), None)
    })
}

/// What `cargo pgrx test` asks of an extension.
#[cfg(test)]
pub mod pg_test {
    pub fn setup(_options: Vec<&str>) {}

    pub fn postgresql_conf_options() -> Vec<&'static str> {
        Vec::new()
    }
}
