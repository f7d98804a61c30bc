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
    /// The strongest kind that it could be declared with.
    pub provable_kind: Kind,
    /// Why `provable_kind` is not `accepted`, a sentence each.
    pub reasons: Vec<String>,
    /// A call is `accepted` if each row that it inserts into a tree is a root, or under an earlier one in its scope.
    pub is_accepted_when_rooted: bool,
    /// It is declared to remove rows for good from a table that has a trash.
    pub purges: bool,
    /// The earlier contracts, without their kinds, whose queued writes it takes as they are.
    pub supports: Vec<String>,
    pub undo: Undo,
}

/// How a write is undone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Undo {
    Derived,
    None,
    /// No policy is declared, and this sentence says why no inverse can be derived.
    Impossible(String),
    /// By a call of this mutation, with the same arguments.
    By(String),
}

impl Undo {
    /// As SQL spells it.
    pub fn name(&self) -> &str {
        match self {
            Self::Derived => "derived",
            Self::None | Self::Impossible(_) => "none",
            Self::By(other) => other,
        }
    }
}

/// A function that turns writes of earlier contracts into calls of a mutation. Its hashes have no kinds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Migration {
    pub function: String,
    pub from: Vec<String>,
    pub mutation: String,
    /// The contract of its results. For a derived update, that of each field that they may have.
    pub to: Vec<String>,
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
    /// Why setting or incrementing it is not `accepted`, a sentence each.
    pub reasons: Vec<String>,
}

/// How much of a mutation's outcome is known at the call, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Accepted,
    Request,
    Server,
}

impl Kind {
    /// As SQL spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Request => "request",
            Self::Server => "server",
        }
    }

    /// Reads a name in any case.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Accepted, Self::Request, Self::Server].into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }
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

impl Op {
    pub fn each(&self) -> &[Expr] {
        let (Self::Insert { each, .. } | Self::Update { each, .. } | Self::Delete { each, .. }) = self;
        each
    }

    pub fn table(&self) -> &TableName {
        let (Self::Insert { table, .. } | Self::Update { table, .. } | Self::Delete { table, .. }) = self;
        table
    }

    /// What it does to a row that is there already.
    pub fn fields(&self) -> &[(String, FieldOp)] {
        match self {
            Self::Update { fields, .. } | Self::Insert { on_conflict: Some(Conflict::DoUpdate { fields, .. }), .. } => {
                fields
            }
            Self::Insert { .. } | Self::Delete { .. } => &[],
        }
    }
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

impl FieldOp {
    /// The new value, or the amount.
    pub fn operand(&self) -> &Expr {
        let (Self::Set(operand) | Self::Inc { by: operand, .. }) = self;
        operand
    }
}
