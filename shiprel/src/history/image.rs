//! A version of a row, whose cells go by the names that their columns have today.

use std::rc::Rc;

use serde::Deserialize;

use crate::log::mark::{RowId, TableId};
use crate::{Row, Value};

#[derive(Clone, Debug)]
pub struct Image {
    pub layout: Rc<Layout>,
    pub cells: Row,
    /// The cells that were erased, and read as null.
    pub purged: Vec<u16>,
}

/// A shape of a synced table.
#[derive(Debug)]
pub struct Layout {
    pub table: Rc<Table>,
    /// Each cell's column, unless that has been dropped.
    pub columns: Vec<Option<String>>,
    /// How many of them synced.
    pub synced: usize,
}

/// A synced table, as it is today.
#[derive(Debug, Deserialize)]
pub struct Table {
    pub id: TableId,
    #[serde(default)]
    pub key: Vec<String>,
    /// Its `soft_delete` column.
    pub trash: Option<String>,
    /// The generated columns and those in `server_fills`.
    pub filled: Vec<String>,
    /// Its foreign keys to synced tables that delete or change it when their target is deleted.
    pub actions: Vec<Action>,
}

#[derive(Debug, Deserialize)]
pub struct Action {
    pub columns: Vec<String>,
    pub parent: TableId,
    pub parent_columns: Vec<String>,
    /// It deletes the row.
    pub is_cascade: bool,
}

impl Image {
    pub fn size_bytes(&self) -> usize {
        self.cells.iter().map(Value::size_bytes).sum()
    }

    pub fn new(layout: &Rc<Layout>, cells: Row) -> Self {
        Self { layout: layout.clone(), cells, purged: Vec::new() }
    }

    pub fn table(&self) -> &Rc<Table> {
        &self.layout.table
    }

    /// A key column that was not captured then reads as null, which names no row.
    pub fn id(&self) -> RowId {
        RowId::new(self.table().id, self.values(&self.table().key))
    }

    pub fn values<'a>(&'a self, columns: &'a [String]) -> impl Iterator<Item = &'a Value> {
        columns.iter().map(|column| self.get(column).unwrap_or(&Value::Null))
    }

    pub fn get(&self, column: &str) -> Option<&Value> {
        self.cells.get(self.layout.cell(column)?)
    }

    pub fn set(&mut self, column: &str, value: Value) {
        if let Some(cell) = self.layout.cell(column) {
            self.cells[cell] = value;
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = &String> {
        self.layout.columns.iter().flatten()
    }

    pub fn is_purged(&self, column: &str) -> bool {
        self.layout.cell(column).is_some_and(|cell| self.purged.contains(&(cell as u16)))
    }

    pub fn is_trashed(&self) -> bool {
        self.table().trash.as_ref().and_then(|column| self.get(column)).is_some_and(|value| !value.is_null())
    }

    /// Whether both have the column, and spell it the same.
    pub fn agrees(&self, other: &Self, column: &str) -> bool {
        self.get(column).zip(other.get(column)).is_some_and(|(ours, theirs)| ours.is_identical(theirs))
    }

    /// The columns that both have, and spell otherwise.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        self.columns().filter(|column| other.get(column).is_some() && !self.agrees(other, column))
    }
}

impl Layout {
    pub fn cell(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|name| name.as_deref() == Some(column))
    }
}
