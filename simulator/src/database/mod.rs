//! The model database: what Postgres and the extension do, as far as a schema can be run without them.

pub mod call;
pub mod change;
pub mod commit;
pub mod condition;
pub mod declared;
pub mod generator;
pub mod grants;
pub mod hints;
pub mod layout;
pub mod log;
pub mod mutation;
pub mod query;
pub mod reading;
pub mod refresh;
pub mod shape;
pub mod snapshot;
pub mod sql;
pub mod state;
pub mod text;
pub mod totals;
pub mod transaction;
pub mod tree;
