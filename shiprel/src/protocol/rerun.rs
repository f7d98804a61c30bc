//! The argument and the result of `ship.rerun`, which runs a `refresh` query.

use serde::{Deserialize, Serialize};

use super::rpc::{Call, Identity, Limits};
use crate::Row;
use crate::access::Grant;

/// `ship.rerun` takes this, and returns a [`Reran`] or a [`Refusal`](crate::log::fact::Refusal). Call it in a
/// `REPEATABLE READ` transaction, so that every function that the query calls has the same snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rerun {
    pub identity: Identity,
    pub call: Call,
    /// The include paths whose rows are wanted.
    pub includes: Vec<String>,
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reran {
    /// In the query's order. Each has the fields, and then its `$id`: a text that no other row has.
    pub rows: Vec<Row>,
    /// For each of the paths, its table's rows with the cells that sync.
    pub included: Vec<Vec<Row>>,
    /// The identity's grant of the query's own rows in this snapshot, which may be newer than its subscription's.
    pub grant: Grant,
    /// The clock may change the result this long after the transaction began, with no write.
    pub lasts_ms: Option<u64>,
}
