//! A schema, as far as it can be run without Postgres.

use serde::{Deserialize, Serialize};

pub use super::tree::Tree;
use crate::manifest::{Column, TableName};
use crate::{Expr, Manifest, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub manifest: Manifest,
    /// The synced tables, and those that their shorthands read.
    pub relations: Vec<Relation>,
}

/// A table with what Postgres enforces on it. Columns and other relations are named by position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relation {
    pub name: TableName,
    /// Also those that do not sync.
    pub columns: Vec<Column>,
    pub key: Vec<usize>,
    pub synced: Vec<usize>,
    pub checks: Vec<(String, Expr)>,
    pub uniques: Vec<(String, Vec<usize>)>,
    pub foreign_keys: Vec<ForeignKey>,
    pub tree: Option<Tree>,
    /// A user needs any one of them.
    pub rules: Vec<Rule>,
    /// What only Postgres can enforce or run, a phrase each.
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub columns: Vec<usize>,
    pub parent: Place,
    pub on_delete: OnDelete,
}

/// Some columns of a relation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub relation: usize,
    pub columns: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnDelete {
    Refuse,
    Cascade,
    SetNull,
}

/// One way to a row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Rule {
    /// Some row of `list` has this row's `column` and the user, in that order.
    Members {
        column: usize,
        list: Place,
        may_write: bool,
    },
    Via {
        column: usize,
        parent: Place,
    },
    Owner {
        column: usize,
    },
    Public,
    /// Stands in for policies that only Postgres can evaluate: each user has each topic until it is revoked.
    Topic {
        columns: Vec<usize>,
    },
}

impl Model {
    pub fn position(&self, table: &TableName) -> Option<usize> {
        self.relations.iter().position(|relation| relation.name == *table)
    }
}

impl Relation {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|each| each.name == column)
    }

    /// The relations that its rows cannot be made or judged without.
    pub fn needs(&self) -> impl Iterator<Item = usize> {
        let lists = self.rules.iter().filter_map(|rule| match rule {
            Rule::Members { list, .. } => Some(list.relation),
            _ => None,
        });
        self.foreign_keys.iter().map(|key| key.parent.relation).chain(lists)
    }
}

/// The cells of `row` in these columns.
pub fn cells<'a>(row: &'a [Value], columns: &'a [usize]) -> impl Iterator<Item = &'a Value> + Clone {
    columns.iter().map(|at| &row[*at])
}
