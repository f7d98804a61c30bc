//! What the fanout reads: access, snapshots, and the results of `ship.query`.

pub mod access;
mod fetch;
mod grant;
mod lookup;
mod prepared;
mod readings;
mod refresh;
mod resync;
mod select;
mod snapshot;
mod statements;
mod totals;
