//! A table's primary key and foreign keys.

use serde::Deserialize;

use super::table::Table;
use crate::pg::oid::Id;
use crate::pg::select::select;

#[derive(Deserialize)]
pub struct Keys {
    pub primary: Vec<Part>,
    /// Those that point to synced tables.
    pub foreign: Vec<Foreign>,
}

/// A column of a key.
#[derive(Deserialize)]
pub struct Part {
    pub name: String,
    pub type_sql: String,
    /// The operator that the key's index knows, under any `search_path`.
    pub equals: String,
}

#[derive(Deserialize)]
pub struct Foreign {
    pub name: String,
    pub parent: Id,
    pub is_deferred: bool,
    /// Each with the parent's column.
    pub parts: Vec<(Part, String)>,
}

impl Keys {
    pub fn of(table: &Table) -> Self {
        let mut found: Vec<Self> = select!(include_str!("keys.sql"), table.oid.0);
        found.remove(0)
    }
}
