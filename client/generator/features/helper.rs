use shiprel::manifest::Table;

use crate::error::Problem;
use crate::tables::column;
use crate::types;

/// One member of a part, such as `db.tree.items`.
pub struct Helper {
    pub name: String,
    /// An expression over `core` and `db`.
    pub code: String,
    pub ty: String,
}

pub fn key_type(table: &Table) -> Result<String, Problem> {
    Ok(types::in_row(&column(table, &table.key[0])?.ty))
}
