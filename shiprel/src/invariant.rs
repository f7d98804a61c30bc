//! What Postgres enforces on a table, as the kind rules need to know it.

use crate::Expr;
use crate::manifest::Column;

/// Everything that can refuse or alter a write to one table, or to any of its partitions.
#[derive(Clone, Debug, Default)]
pub struct Invariants {
    /// Tells the table from its twins in other schemas.
    pub id: String,
    /// What messages call it.
    pub table: String,
    /// Also those that do not sync.
    pub columns: Vec<Column>,
    pub key: Vec<String>,
    pub invariants: Vec<Invariant>,
}

#[derive(Clone, Debug)]
pub struct Invariant {
    pub name: String,
    /// The columns of the row that it reads.
    pub columns: Vec<String>,
    pub nature: Nature,
}

#[derive(Clone, Debug)]
pub enum Nature {
    /// One conjunct of a `CHECK` on the table or on a column's domain.
    Check {
        /// `None` if only Postgres can evaluate it.
        holds: Option<Expr>,
        /// Whether every stored row is known to pass, now and later.
        settled: bool,
        /// Whether it is null, and so passes, when any of its columns is.
        is_strict: bool,
    },
    /// A unique index or an exclusion constraint, other than the primary key.
    Unique,
    ForeignKey {
        /// The [`Invariants::id`] of the table that it points to.
        parent: String,
        parent_columns: Vec<String>,
        cascades: bool,
        /// The parent is the table itself.
        is_tree: bool,
    },
    /// A foreign key that points here, or at a table that a delete here cascades to.
    Referrer { cascades: bool },
    /// A column that Postgres computes from `columns`.
    Generated,
    /// A trigger or a rule, with the word for it.
    Hook { word: String, on: Vec<Verb> },
    /// `columns` leaves out owner columns: those that it compares with who is asking.
    Policy { on: Vec<Verb>, only_reads: bool },
    /// A new row needs a partition that takes it.
    Partitioning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Insert,
    Update,
    Delete,
}
