//! What the fanout reads: access, snapshots, and the results of `ship.query`.

mod binding;
mod dependencies;
mod dirty_keys;
mod fetch;
mod grant;
mod join;
mod keyed;
mod prepared;
mod search;
mod sets;
mod snapshot;

pub use prepared::Test;
pub use sets::{Lister, Sets};
