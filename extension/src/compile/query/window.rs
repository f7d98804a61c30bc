//! The `ORDER BY` and `LIMIT` of a `SELECT`.

use pgrx::pg_sys::LimitOption;
use shiprel::expr::Comparison;
use shiprel::manifest::{Param, SortTerm};
use shiprel::{Expr, Value};

use super::columns::{check_synced, is_unique};
use crate::catalog::Catalog;
use crate::catalog::types::{integer_range, is_comparable};
use crate::compile::access::source::{Source, row_count};
use crate::compile::ast::analyzer::{collation_of, expression_sql, type_of};
use crate::compile::ast::{CastViaText, Query};
use crate::compile::expr::scalar::Scalars;
use crate::pg::problem::{Outcome, unsupported};

/// Refuses the clauses that do more than filter, sort and cut.
pub fn check_clauses(select: &Query) -> Outcome<()> {
    let ties = (select.limit().is_some() && select.limit_option() == LimitOption::LIMIT_OPTION_WITH_TIES)
        .then_some("WITH TIES");
    match select.without_limit().without_idle_bounds().reshaping_clause().or(ties) {
        Some("OFFSET") => unsupported!("it uses OFFSET"; "To load more rows, ask again with a greater LIMIT."),
        Some(clause) => unsupported!("it uses {clause}"),
        None => Ok(()),
    }
}

/// Gives `source` the order of `select`.
pub fn sort(catalog: &Catalog, source: &mut Source, select: &Query) -> Outcome<()> {
    let table = source.table.clone();
    for term in select.order_by() {
        let value = select.sorted_value(term).over_one_row();
        let column = match Scalars::over(catalog, &table, 1).translate(&value) {
            // An enum's text sorts otherwise than the enum.
            Ok(Expr::Column(column)) if !value.contains::<CastViaText>() => column,
            _ => {
                unsupported!("its ORDER BY has a term that is not a column"; "Order by a column, which may be a generated one.")
            }
        };
        let collation = if catalog.sorts_any_text { pgrx::pg_sys::Oid::INVALID } else { collation_of(&value) };
        let how = catalog.comparison(term.operator(), [type_of(&value); 2], collation);
        let how = how.map_err(|problem| problem.within(format!("only Postgres can order by column \"{column}\"")))?;
        source.order.push(SortTerm { column, descending: how == Comparison::Gt, nulls_first: term.nulls_first() });
        source.order_sql.push(expression_sql(&value, table.oid.0));
    }
    check_synced(&table, source.columns())
}

/// The limit of `select`, if it can cut any row of `source`. With a `link`, it counts the rows of each value there.
pub fn limit(
    catalog: &Catalog,
    source: &Source,
    select: &Query,
    params: &[Param],
    link: Option<&str>,
) -> Outcome<Option<Expr>> {
    let Some(limit) = select.limit() else { return Ok(None) };
    let limit = match Scalars::without_row(catalog).translate(limit) {
        Ok(Expr::Const(count)) => match row_count(&count)? {
            None => return Ok(None),
            Some(1..) if is_unique(catalog, source, link) => return Ok(None),
            Some(_) => Expr::Const(count),
        },
        Ok(Expr::Param(at)) if params.get(at).is_some_and(|param| integer_range(&param.ty).is_some()) => {
            Expr::Param(at)
        }
        _ => {
            unsupported!("its LIMIT is neither a constant nor an integer parameter"; "Pass the limit itself as a parameter.")
        }
    };
    check_ties(catalog, source).map(|()| Some(limit))
}

/// The limit of a function that gives its first row. Without one, all rows travel and the client takes the first.
pub fn first_row(catalog: &Catalog, source: &Source, link: Option<&str>) -> Option<Expr> {
    (!is_unique(catalog, source, link) && check_ties(catalog, source).is_ok()).then_some(Expr::Const(Value::BigInt(1)))
}

fn check_ties(catalog: &Catalog, source: &Source) -> Outcome<()> {
    for name in &source.table.key {
        let ty = catalog.type_of(source.table.named(name).type_oid.0, -1);
        if !is_comparable(&ty, &ty) {
            unsupported!("only Postgres can order by key column \"{name}\", which breaks ties");
        }
    }
    Ok(())
}
