//! The [`Split`] of a query's rows for one user, and each of its parts as SQL.

use pgrx::pg_sys::{self, Oid};
use shiprel::value::{Type, json};
use shiprel::view::totals::{Equality, Split};
use shiprel::view::{Part, Selection};
use shiprel::{Expr, Value};

use crate::catalog::Catalog;
use crate::catalog::shape::Shape;
use crate::catalog::table::Table;
use crate::compile::access::lookup::array_type;

/// One for each cell of the table's shape.
pub struct Parts(Vec<Column>);

struct Column {
    sql: String,
    /// As it is compared with the items of an array, and the type of that array.
    compared: Option<(String, Oid)>,
    is_indexed: bool,
}

impl Parts {
    pub fn of(catalog: &Catalog, table: &Table, shape: &Shape) -> Self {
        let leading = table.leading_columns();
        let column = |name: &String| {
            let (attribute, sql) = (table.named(name), format!("ship_row.{}", table.named(name).sql));
            let compared = match catalog.column(attribute).ty {
                Type::Enum { .. } => Some((format!("{sql}::pg_catalog.text"), pg_sys::TEXTARRAYOID)),
                Type::Bool => Some((sql.clone(), pg_sys::BOOLARRAYOID)),
                _ => array_type(attribute).map(|array| (sql.clone(), array)),
            };
            Column { sql, compared, is_indexed: leading.contains(name) && array_type(attribute).is_some() }
        };
        Self(shape.columns.iter().map(column).collect())
    }

    /// Under a Postgres check, users share nothing.
    pub fn split(&self, selection: &Selection, user: &str) -> Option<Split> {
        let is_user = |value: &Value| json::array_text([value]).trim_matches(['[', '"', ']']) == user;
        let is_exact = |value: &Value| !matches!(value, Value::Numeric(_) | Value::Real(_) | Value::Float(_));
        let judge = |cell: usize, values: &[Value]| match (&self.0[cell], values) {
            (column, _) if column.compared.is_none() || !values.iter().all(is_exact) => Equality::Unsupported,
            (column, [value]) if is_user(value) && column.is_indexed => Equality::Personal,
            _ => Equality::Common,
        };
        Split::of(&selection.filter, &judge).filter(|_| !selection.has_checks())
    }

    /// It adds its arrays to the `further` parameters, which come after so many `arguments`.
    pub fn sql(&self, part: &Part, arguments: usize, further: &mut Vec<(Oid, Value)>) -> String {
        let mut sql = |condition| self.condition(condition, arguments, further);
        let earlier: String = part.earlier.iter().map(|other| format!("{} IS NOT TRUE AND ", sql(other))).collect();
        earlier + &sql(&part.condition)
    }

    fn condition(&self, expr: &Expr, arguments: usize, further: &mut Vec<(Oid, Value)>) -> String {
        let mut joined = |word| {
            let operands = expr.children().into_iter().map(|child| self.condition(child, arguments, further));
            operands.collect::<Vec<_>>().join(word)
        };
        match expr {
            Expr::Cell(cell) => self.0[*cell].sql.clone(),
            Expr::And(_) => format!("({})", joined(" AND ")),
            Expr::Or(_) => format!("({})", joined(" OR ")),
            Expr::Not(_) => format!("(NOT {})", joined("")),
            Expr::IsNull(_) => format!("({} IS NULL)", joined("")),
            Expr::OneOf(needle, values)
                if let Expr::Cell(cell) = **needle
                    && let Some((sql, array)) = &self.0[cell].compared =>
            {
                further.push((*array, Value::Array(values.clone())));
                format!("({sql} = ANY (${}))", arguments + further.len())
            }
            _ => unreachable!("a part has no other conditions"),
        }
    }
}
