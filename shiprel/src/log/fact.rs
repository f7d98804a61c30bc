//! What the log records. Variant and field order are the stored format: only append.

use serde::{Deserialize, Serialize};

use super::note::Note;
use crate::{Row, Value};

/// A row of `ship.shapes`: a table, and the columns that are captured from it, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShapeId(pub i32);

/// A table's oid. Unlike a shape, it does not survive a dump, so it is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RelationId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fact {
    Insert {
        shape: ShapeId,
        made: Version,
        row: Row,
    },
    Update {
        shape: ShapeId,
        replaced: Version,
        made: Version,
        row: Row,
        /// The cells that were different before, by position.
        before: Vec<(u16, Value)>,
    },
    Delete {
        shape: ShapeId,
        replaced: Version,
        row: Row,
    },
    /// The table's rows changed with no row event, so whoever holds some must read them again.
    Reset(ShapeId),
    /// Declarations or access rules changed, so every subscriber must resync.
    Redeclared,
    /// Follows the facts of the mutation that it settles.
    Receipt(Receipt),
    /// Marks the point in commit order where the resyncs that wait for this number take effect.
    Barrier(u128),
    Note(Note),
    /// A fact without some of its values, and those. It is streamed only if they were too large to keep.
    Sealed(Box<Fact>, Vec<Seal>),
    /// Stands for an insert, an update or a delete that retention has removed. It is never streamed.
    Expired,
    /// Its transaction is not committed, as far as its writer knows, until the synchronous standbys have said this.
    AwaitsStandby(Confirmation),
}

/// What a standby has done with a commit. These are the levels of `synchronous_commit` that wait for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Confirmation {
    Written,
    Flushed,
    Applied,
}

/// Values that were taken out of a fact, encrypted with each of `keys` in turn. With none, they were not kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub part: Part,
    pub keys: Vec<i64>,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    /// Cells of a change's `row`.
    Row(Vec<u16>),
    /// Cells of an update's `before`.
    Before(Vec<u16>),
    /// The arguments that a write's compensation needs.
    Arguments,
}

/// A stored fact, as far as retention and erasure have left it.
#[derive(Clone, Debug, PartialEq)]
pub enum Kept {
    /// The cells in `purged` read as null in both images, since their key is gone.
    Fact {
        fact: Fact,
        purged: Vec<u16>,
    },
    Expired,
}

/// Where a row version lies, which tells it from every other version in its transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    /// Tells the partitions of one table apart.
    pub file: u32,
    pub block: u32,
    pub offset: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub user: String,
    /// The client and its number for the write. A call of `ship.mutate` has none.
    pub write: Option<(String, u64)>,
    pub mutation: String,
    /// Nothing, if it was applied and has no result.
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Refused(Refusal),
    /// The rows that a `server` mutation returned, as JSON.
    Returned(String),
}

/// Why Postgres would not do something. It never holds a stored value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub sqlstate: String,
    pub message: String,
    pub constraint: Option<String>,
}

impl Fact {
    /// Whether it tells of rows.
    pub fn is_change(&self) -> bool {
        self.shape().is_some()
    }

    pub fn shape(&self) -> Option<ShapeId> {
        match *self {
            Self::Insert { shape, .. }
            | Self::Update { shape, .. }
            | Self::Delete { shape, .. }
            | Self::Reset(shape) => Some(shape),
            _ => None,
        }
    }
}

/// The row that an update replaced.
pub(crate) fn row_before(row: &Row, before: Vec<(u16, Value)>) -> Row {
    let mut old = row.clone();
    for (cell, value) in before {
        if let Some(slot) = old.get_mut(usize::from(cell)) {
            *slot = value;
        }
    }
    old
}

impl Receipt {
    /// The user and the client that wait for this receipt.
    pub fn author(&self) -> Option<(&str, &str)> {
        self.write.as_ref().map(|(client, _)| (self.user.as_str(), client.as_str()))
    }
}

/// Whether a call that failed with `sqlstate` may well succeed later, so that it must be retried
/// and not refused.
pub fn is_transient(sqlstate: &str) -> bool {
    // Connections, rollbacks, resources, cancellation and I/O; read-only, in use, and locked.
    ["08", "40", "53", "57", "58", "25006", "55006", "55P03"].iter().any(|class| sqlstate.starts_with(class))
}
