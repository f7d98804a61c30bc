//! A schema, as far as the simulator can run it without Postgres. `ship.model()` gives it.

use serde::{Deserialize, Serialize};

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

/// The columns of a tree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tree {
    pub key: usize,
    pub parent: usize,
    pub scope: Option<usize>,
    pub trash: Option<usize>,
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

    /// A condition on its columns, over their positions.
    pub fn over_cells(&self, condition: &Expr) -> Expr {
        match condition {
            Expr::Column(name) => self.position(name).map_or(Expr::Const(Value::Null), Expr::Cell),
            _ => condition.map_children(|child| self.over_cells(child)),
        }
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
