//! What the strategies other than `refresh` need of the columns that a query reads.

use pgrx::pg_sys::{self, Oid};
use shiprel::Expr;
use shiprel::expr::Comparison;

use crate::catalog::Catalog;
use crate::catalog::table::{Attribute, Table};
use crate::catalog::types::check_collation;
use crate::compile::access::lookup::array_type;
use crate::compile::access::source::Source;
use crate::pg::problem::{Outcome, unsupported};

pub fn check_synced<'a>(table: &Table, columns: impl IntoIterator<Item = &'a str>) -> Outcome<()> {
    if let Some(column) = columns.into_iter().find(|column| !table.syncs(column)) {
        unsupported!("it reads column \"{column}\" of table \"{}\", which does not sync", table.name;
            format!("Run ship.sync for {} again, with that column.", table.sql));
    }
    Ok(())
}

/// Whether a view can look rows up by this column.
pub fn check_link(table: &Table, column: &Attribute) -> Outcome<()> {
    check_synced(table, [column.name.as_str()])?;
    if array_type(column).is_none() {
        unsupported!("it links tables by column \"{}\", which is not an integer, a uuid or text", column.name);
    }
    collation(table, column).map_or(Ok(()), |collation| check_collation(collation, false))
}

/// Nothing, unless the column holds text.
pub fn collation(table: &Table, column: &Attribute) -> Option<Oid> {
    let (mut type_oid, mut modifier, mut collation) = (Oid::INVALID, 0, Oid::INVALID);
    // SAFETY: a catalog lookup, which raises an error if the column is gone.
    unsafe {
        pg_sys::get_atttypetypmodcoll(table.oid.0, column.number as _, &mut type_oid, &mut modifier, &mut collation)
    };
    (collation != Oid::INVALID).then_some(collation)
}

/// Whether a source has at most one row, or at most one for each value of `link`.
pub fn is_unique(catalog: &Catalog, source: &Source, link: Option<&str>) -> bool {
    let fixed: Vec<_> = fixed_columns(&source.predicate).into_iter().chain(link).collect();
    let mut keys = source.table.unique_keys().into_iter();
    let key = keys.find(|(_, columns)| columns.iter().all(|column| fixed.contains(&column.as_str())));
    key.inspect(|(index, _)| catalog.depend_on(index.0)).is_some()
}

/// The columns in which all the rows that meet a predicate have one value.
pub fn fixed_columns(predicate: &Expr) -> Vec<&str> {
    match predicate {
        Expr::And(terms) => terms.iter().flat_map(fixed_columns).collect(),
        Expr::Compare(left, Comparison::Eq, right) => match (&**left, &**right) {
            (Expr::Column(column), other) | (other, Expr::Column(column)) if other.columns().is_empty() => vec![column],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
