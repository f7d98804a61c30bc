//! The SQL that reads a query's totals, in the form that [`TotalsPlan`](shiprel::view::totals::TotalsPlan) describes.

use std::collections::BTreeMap;

use pgrx::pg_sys::{self, Oid};
use shiprel::manifest::{Fold, Total};
use shiprel::value::Type;
use shiprel::view::totals::MAX_SUBTOTALS;

use super::term::Term;
use crate::catalog::Catalog;
use crate::catalog::table::Table;

pub struct Subtotals {
    /// Of each column of the table that it reads.
    pub types: BTreeMap<String, Type>,
    /// Those columns, as the list of a `SELECT`.
    pub inputs: String,
    /// Each column of the key as SQL, with the type of an array of its values.
    pub key: Vec<(String, Oid)>,
    /// What follows the key in each subtotal.
    totals: Vec<String>,
    /// What else the rows of one subtotal have in common.
    splits: Vec<String>,
}

impl Subtotals {
    pub(super) fn of<'a>(catalog: &Catalog, table: &Table, terms: impl Iterator<Item = &'a Term>) -> Self {
        // A domain over an enum has neither operators nor aggregates.
        let column = |name: &str| {
            let attribute = table.named(name);
            // SAFETY: a catalog lookup.
            let base = unsafe { pg_sys::getBaseType(attribute.type_oid.0) };
            let ty = catalog.column(attribute).ty;
            let cast =
                if let Type::Enum { .. } = ty { format!("::{}", catalog.type_entry(base).sql) } else { String::new() };
            (format!("ship_row.{}{cast}", attribute.sql), base, ty)
        };
        let totals = vec!["pg_catalog.count(*)".to_owned()];
        let mut all =
            Self { types: BTreeMap::new(), inputs: String::new(), key: Vec::new(), totals, splits: Vec::new() };
        for term in terms {
            all.types.extend(term.columns().into_iter().map(|name| (name.to_owned(), column(name).2)));
            let filter = term.filter_sql.as_ref().map(|sql| format!(" FILTER (WHERE {sql})")).unwrap_or_default();
            match &term.total {
                Total::Group(name) => {
                    let (sql, base, ty) = column(name);
                    if matches!(ty, Type::Numeric(None) | Type::Real | Type::Float) {
                        all.splits.push(format!("{sql}::pg_catalog.text"));
                    }
                    // SAFETY: a catalog lookup.
                    all.key.push((sql, unsafe { pg_sys::get_array_type(base) }));
                }
                Total::Of { column: None, .. } => {
                    all.totals.push(format!("pg_catalog.count(*){filter}, NULL::boolean"))
                }
                Total::Of { function, column: Some(name), .. } => {
                    let (sql, _, ty) = column(name);
                    let collate = if let Type::Text(_) = ty { " COLLATE pg_catalog.\"C\"" } else { "" };
                    let value = match function {
                        Fold::Count => "NULL::boolean".to_owned(),
                        Fold::Sum | Fold::Avg => format!("pg_catalog.sum({sql}){filter}"),
                        Fold::Min => format!("pg_catalog.min({sql}{collate}){filter}"),
                        Fold::Max => format!("pg_catalog.max({sql}{collate}){filter}"),
                    };
                    all.totals.push(format!("pg_catalog.count({sql}){filter}, {value}"));
                    if matches!((function, ty), (Fold::Sum | Fold::Avg, Type::Numeric(_))) {
                        // NaN and the infinities have no scale.
                        let scale = format!("pg_catalog.scale({sql})");
                        all.splits.push(format!("{scale}, CASE WHEN {scale} IS NULL THEN {sql} END"));
                    }
                }
            }
        }
        let inputs: Vec<_> = all.types.keys().map(|name| format!("ship_row.{}", table.named(name).sql)).collect();
        all.inputs = inputs.join(", ");
        all
    }

    /// `rows` selects its inputs. With `first_array`, only the groups whose key has each of its values in an
    /// array: those are the parameters from that number on.
    pub fn sql(&self, rows: &str, first_array: Option<usize>) -> String {
        let key = || self.key.iter().map(|(sql, _)| sql.as_str());
        let list =
            |rest: &[String]| key().map(str::to_owned).chain(rest.iter().cloned()).collect::<Vec<_>>().join(", ");
        let among = |(column, n): (&str, usize)| {
            format!(
                " AND ({column} = ANY (${n}) OR ({column} IS NULL AND pg_catalog.array_position(${n}, NULL) IS NOT NULL))"
            )
        };
        let conditions: String = first_array.into_iter().flat_map(|first| key().zip(first..)).map(among).collect();
        let grouping = Some(list(&self.splits)).filter(|list| !list.is_empty()).unwrap_or_else(|| "()".to_owned());
        let (list, limit) = (list(&self.totals), MAX_SUBTOTALS + 1);
        format!("SELECT {list} FROM ({rows}) ship_row WHERE true{conditions} GROUP BY {grouping} LIMIT {limit}")
    }
}
