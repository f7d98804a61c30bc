//! What the fanout reads: access, snapshots, and the results of `ship.query`.

mod fetch;
mod grant;
mod join;
mod prepared;
mod snapshot;

pub use prepared::{Members, Test};
