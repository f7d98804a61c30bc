//! Finds the queries that rest on the order of text.
//!
//! A database that sorts text by a language's rules reruns such a query, although the one that a client was generated
//! from may sort by code point. So the client has to read either.

use shiprel::Expr;
use shiprel::expr::Comparison;
use shiprel::manifest::{Related, SortTerm, TableName};
use shiprel::value::Type;

use crate::tables::{Tables, column};
use crate::types;

pub fn is_text(ty: &Type) -> bool {
    matches!(types::element(ty), Type::Text(_))
}

pub fn orders_text(
    tables: &Tables,
    table: &TableName,
    predicate: &Expr,
    related: &[Related],
    order: &[SortTerm],
) -> bool {
    let Ok(found) = tables.get(table) else { return false };
    let is_text = |name: &str| column(found.table, name).is_ok_and(|column| is_text(&column.ty));
    let compares = |part: &Expr| match part {
        Expr::Compare(_, Comparison::Eq | Comparison::Ne, _) => false,
        Expr::Compare(a, _, b) => [a, b].into_iter().any(|side| matches!(&**side, Expr::Column(it) if is_text(it))),
        _ => false,
    };
    order.iter().any(|term| is_text(&term.column))
        || predicate.contains(compares)
        || related.iter().any(|term| orders_text(tables, &term.table, &term.predicate, &term.related, &[]))
}
