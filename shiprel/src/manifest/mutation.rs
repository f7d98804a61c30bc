//! Writes.

use serde::{Deserialize, Serialize};

use super::{Param, Returns, TableName};
use crate::Expr;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    pub name: String,
    pub params: Vec<Param>,
    pub kind: Kind,
    pub ops: Vec<Op>,
    /// What the client verifies at the call, so that Postgres will not have to refuse.
    pub checks: Vec<Check>,
    /// Whether it may wait in the queue while there is no connection.
    pub queues_offline: bool,
    /// Present for a `server` mutation, which has no ops.
    pub returns: Option<Returns>,
}

/// The derived update of a table's `writable` columns.
///
/// It is posted as the mutation `name`, with the arguments `{"key": {…}, "set": {…}, "inc": {…}}`,
/// each an object by column name. Its kind is the weakest of its fields'.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub name: String,
    pub fields: Vec<PatchField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchField {
    pub column: String,
    pub set: Kind,
    /// What the client verifies of a set value, which is `Param(0)`.
    pub checks: Vec<Check>,
    /// Present if the column is a number.
    pub inc: Option<Kind>,
}

/// How much of a mutation's outcome is known at the call, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Accepted,
    Request,
    Server,
}

/// A constraint, restated over the mutation's parameters. As in SQL, only false fails it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub constraint: String,
    pub holds: Expr,
    /// If not empty, it must hold at every position of these arrays, as for an [`Op`].
    pub each: Vec<Expr>,
}

/// One predicted change. Values never read the row; only a `guard` does.
///
/// If `each` is not empty, the op is made once per position of those arrays, whose elements it
/// reads as `Item`. As with `unnest`, a short array is padded with nulls and a null one is empty.
/// An update or a delete applies to a key once, however often that is listed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Insert {
        table: TableName,
        each: Vec<Expr>,
        values: Vec<(String, Expr)>,
        /// What happens instead if a row has the same primary key.
        on_conflict: Option<Conflict>,
    },
    Update {
        table: TableName,
        each: Vec<Expr>,
        /// One value per key column.
        key: Vec<Expr>,
        /// The rest of the `WHERE` clause.
        guard: Option<Expr>,
        fields: Vec<(String, FieldOp)>,
    },
    Delete {
        table: TableName,
        each: Vec<Expr>,
        key: Vec<Expr>,
        guard: Option<Expr>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Conflict {
    DoNothing,
    /// Where the SQL says `EXCLUDED.column`, these have the value that was to be inserted.
    DoUpdate {
        guard: Option<Expr>,
        fields: Vec<(String, FieldOp)>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FieldOp {
    Set(Expr),
    /// Adds `by` to the stored value, or subtracts it.
    Inc {
        by: Expr,
        subtract: bool,
    },
}
