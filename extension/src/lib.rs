//! The `ship_sync` extension: compiles declarations, applies mutations and captures every write.
//!
//! The folders are layers, and each imports only from those before it. `layers.json` enforces the order:
//!
//! 1. `pg`: safe forms of Postgres's facilities.
//! 2. `catalog`: tables, functions, types and declarations, as they are defined.
//! 3. `hooks`: where the layers below `features` call into it.
//! 4. `compile`: declarations into plans.
//! 5. `log` and `request`: a transaction's facts, and a call's identity, arguments and result.
//! 6. `capture`, `write` and `read`: the trigger, and what the fanout calls.
//! 7. `declare` and `ddl`: storing declarations, and keeping them true.
//! 8. `features`: what only some schemas use.
//!
//! Above them, `transaction.rs` acts as a transaction ends, and `install.rs` has the order of the files in `sql/`.

mod capture;
mod catalog;
mod compile;
mod ddl;
mod declare;
mod features;
mod hooks;
mod install;
mod log;
mod pg;
mod read;
mod request;
mod transaction;
mod write;

use pgrx::pg_guard;

use crate::pg::cache;

pgrx::pg_module_magic!();

#[pg_guard]
pub extern "C-unwind" fn _PG_init() {
    hooks::register(features::ALL);
    cache::register_callbacks();
    transaction::register_callbacks();
}

/// What `cargo pgrx test` asks of an extension.
#[cfg(test)]
pub mod pg_test {
    pub fn setup(_options: Vec<&str>) {}

    pub fn postgresql_conf_options() -> Vec<&'static str> {
        Vec::new()
    }
}
