//! What the fanout reads: access, snapshots, and the results of `ship.query`.

mod binding;
mod dependencies;
mod dirty_keys;
mod fetch;
mod grant;
mod keyed;
pub mod postgres_check;
mod prepared;
mod resync;
mod search;
pub mod sets;
mod snapshot;
