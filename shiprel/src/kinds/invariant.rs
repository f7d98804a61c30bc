//! What Postgres enforces on a table, as the kind rules need to know it.

use crate::Expr;
use crate::manifest::{Column, Tree};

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
    /// The columns that a trigger may change, if it is vouched for.
    pub trigger_fills: Vec<String>,
    pub tree: Option<Tree>,
    pub soft_delete: Option<String>,
    pub invariants: Vec<Invariant>,
}

impl Invariants {
    pub fn foreign_keys(&self) -> impl Iterator<Item = &Invariant> {
        self.invariants.iter().filter(|invariant| matches!(invariant.nature, Nature::ForeignKey { .. }))
    }

    pub fn has_trigger(&self, verb: Verb) -> bool {
        let fires =
            |invariant: &Invariant| matches!(&invariant.nature, Nature::Trigger { on, .. } if on.contains(&verb));
        self.invariants.iter().any(fires)
    }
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
    Unique {
        /// Rows that it finds equal have the same primary key.
        has_key: bool,
    },
    ForeignKey {
        /// The [`Invariants::id`] of the table that it points to.
        parent: String,
        parent_columns: Vec<String>,
        /// A parent that the client has seen can be missing only by being purged: it has a trash,
        /// or takes its children with it.
        parent_lasts: bool,
        /// The parent is the table itself.
        is_tree: bool,
    },
    /// A foreign key that points here, or at a table that a delete here cascades to.
    Referrer { gives_way: bool },
    /// A column that Postgres computes from `columns`.
    Generated { can_fail: bool },
    /// An index on an expression that can fail.
    ComputedIndex,
    /// An ordinary trigger, on this table or on one that a delete here cascades to.
    Trigger { on: Vec<Verb>, is_vouched: bool, remedy: String },
    /// A rule or a constraint trigger, with the word for it. Nothing vouches for these.
    Hook { word: String, on: Vec<Verb> },
    /// `columns` leaves out owner columns: those that it compares with who is asking.
    WritePolicy { on: Vec<Verb> },
    /// Likewise. `topic` has every column that decides who reads a row, by any policy.
    ReadPolicy { topic: Vec<String> },
    /// A column of `ship.collab`.
    Collaborative,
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
