//! What is captured from a table.

use pgrx::pg_sys::Oid;
use shiprel::log::fact::ShapeId;

use crate::pg::select::select;

/// The columns captured from a table.
#[derive(Clone, Debug)]
pub struct Shape {
    pub id: ShapeId,
    /// Those that sync, then those that only access rules read.
    pub columns: Vec<String>,
    /// How many of them sync.
    pub synced: usize,
}

impl Shape {
    /// What is captured from this table or partition, if anything.
    pub fn of(relation: Oid) -> Option<Self> {
        let mut found: Vec<(ShapeId, Vec<String>, usize)> = select!(
            "SELECT json_build_array(id, columns, synced) FROM ship.captures JOIN ship.shapes ON id = shape
             WHERE captures.relation = coalesce(pg_partition_root($1), $1)",
            relation
        );
        found.pop().map(|(id, columns, synced)| Self { id, columns, synced })
    }

    /// A column that is not captured would read as null, and that can grant access.
    pub fn cell(&self, column: &str) -> usize {
        let position = self.columns.iter().position(|name| name == column);
        position.unwrap_or_else(|| panic!("column \"{column}\" is needed but not captured"))
    }
}
