//! What the fanout reads: access, snapshots, and the results of `ship.query`.

mod binding;
mod dependencies;
mod dirty_keys;
mod fetch;
mod grant;
mod keyed;
mod lookup;
pub mod postgres_check;
mod prepared;
mod readings;
mod resync;
mod search;
mod select;
pub mod sets;
mod snapshot;
