//! Synced tables.

use serde::{Deserialize, Serialize};

use super::{Patch, TableName};
use crate::Expr;
use crate::value::Type;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    /// Only the columns that sync.
    pub columns: Vec<Column>,
    /// The primary key's columns, in its order.
    pub key: Vec<String>,
    pub references: Vec<Reference>,
    pub tree: Option<Tree>,
    /// The column that is not null in trashed rows.
    pub soft_delete: Option<String>,
    /// Present if some column is `writable`.
    pub patch: Option<Patch>,
}

/// A foreign key that has the primary key of a synced table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub table: TableName,
    /// One for each column of that primary key.
    pub columns: Vec<String>,
}

/// The columns that `ship.tree` names. Its table's key is one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub parent: String,
    /// It orders siblings.
    pub sort: Option<String>,
    /// A row has the same value in it as its parent.
    pub scope: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
    /// What an insert that omits the column stores, or `None` if only the server can tell.
    pub default: Option<Expr>,
    /// The server owns its value: a prediction may lack it, and another value is no correction.
    pub server_fills: bool,
}
