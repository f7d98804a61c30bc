//! Rows as text, and how they are passed to a statement.

use pgrx::{IntoDatum, pg_sys};

use crate::features::templates::plan::Step;
use crate::pg::statement::Statement;

/// A value for each of a step's columns.
pub type Cells = Vec<Option<String>>;

/// A row under the source.
pub struct Original {
    pub cells: Cells,
    /// It is neither in the trash, nor meaningless without a row that is.
    pub is_copied: bool,
}

/// Some columns of `rows` as a table named `given`, in SQL that reads parameters, and those parameters.
pub fn as_table<'a>(
    step: &Step,
    places: &[usize],
    rows: impl Iterator<Item = &'a Cells> + Clone,
) -> (String, Vec<Option<pg_sys::Datum>>) {
    let cell = |place: &usize| format!("c{place}::{} AS c{place}", step.columns[*place].type_sql);
    let join = |parts: Vec<String>| parts.join(", ");
    let sql = format!(
        "(SELECT {} FROM ROWS FROM ({}) cells ({})) given",
        join(places.iter().map(cell).collect()),
        join((1..=places.len()).map(|number| format!("pg_catalog.unnest(${number})")).collect()),
        join(places.iter().map(|place| format!("c{place}")).collect()),
    );
    let array = |place: &usize| rows.clone().map(|row| row[*place].as_deref()).collect::<Vec<_>>().into_datum();
    (sql, places.iter().map(array).collect())
}

/// A statement whose parameters are those of [`as_table`].
pub fn over_arrays(sql: &str, count: usize) -> Statement {
    Statement::new(sql, vec![pg_sys::TEXTARRAYOID; count])
}
