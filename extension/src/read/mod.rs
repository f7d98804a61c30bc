//! What the fanout reads: access, snapshots, and the results of `ship.query`.

mod binder;
mod binding;
mod candidates;
pub mod clock;
mod dependencies;
mod dirty_keys;
mod expiry;
mod fetch;
mod grant;
mod keyed;
mod lookup;
pub mod postgres_check;
mod prepared;
mod readings;
mod refresh;
mod resync;
mod search;
mod select;
mod selector;
pub mod sets;
mod snapshot;
mod statements;
mod topics;
mod totals;
