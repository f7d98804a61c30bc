//! Warnings about a live query that is right, but will be slow.

use pgrx::PgSqlErrorCode;
use shiprel::Expr;
use shiprel::expr::Comparison;

use super::live::Live;
use crate::catalog::Catalog;
use crate::catalog::roles::readers;
use crate::catalog::table::Table;
use crate::compile::access;
use crate::pg::problem::Problem;

pub fn on(catalog: &Catalog, live: &Live) -> Vec<Problem> {
    let (name, table, predicate) = (&live.query.name, &*live.own.table, &live.own.predicate);
    let warning = |message: String| Problem::new(PgSqlErrorCode::ERRCODE_WARNING, message);
    let index = |table: &Table, columns: &[&str]| {
        let columns: Vec<_> = columns.iter().map(|column| table.named(column).sql.as_str()).collect();
        format!("CREATE INDEX ON {} ({});", table.sql, columns.join(", "))
    };

    let mut advice = Vec::new();
    let missing = missing_indexes(predicate, &table.leading_columns());
    if let Some(missing) = missing.filter(|missing| !missing.is_empty()) {
        let statements: Vec<_> = missing.iter().map(|columns| index(table, columns)).collect();
        advice.push(warning(format!("no index serves live query \"{name}\"")).hint(statements.join(" ")));
    }
    for (include, source) in live.query.includes.iter().zip(&live.included) {
        let (columns, leading): (Vec<_>, _) =
            (include.on.iter().map(|(_, theirs)| theirs.as_str()).collect(), source.table.leading_columns());
        if !leading.iter().any(|first| columns.contains(&first.as_str())) {
            let message = format!("no index serves include \"{}\" of live query \"{name}\"", include.path);
            advice.push(warning(message).hint(index(&source.table, &columns)));
        }
    }

    let roles = readers(table.oid.0).into_iter().filter(|reader| reader.may_select);
    let postgres_checks = roles
        .filter_map(|reader| access::compile(catalog, table, reader.role.0).ok())
        .flat_map(|access| access.postgres_checks);
    if let Some((column, _)) =
        postgres_checks.flat_map(|check| check.test.columns).find(|(column, _)| !pins(predicate, column))
    {
        advice.push(
            warning(format!("live query \"{name}\" does not pin its topic"))
                .detail(format!(
                    "A policy of table \"{}\" has no set form, so each new value of column \"{column}\" is put to Postgres for each subscriber.",
                    table.name
                ))
                .hint(format!("Filter by {column} = a parameter, or write the policy as {column} IN (SELECT ...).")),
        );
    }
    advice
}

/// The indexes to make, each as its columns. That is none if the predicate is served already, and
/// `None` if no index could serve it.
fn missing_indexes<'a>(predicate: &'a Expr, leading: &[String]) -> Option<Vec<Vec<&'a str>>> {
    match predicate {
        Expr::Or(terms) => {
            let mut all = terms.iter().map(|term| missing_indexes(term, leading)).collect::<Option<Vec<_>>>()?.concat();
            all.dedup();
            Some(all)
        }
        Expr::And(terms) => {
            let options = terms.iter().filter_map(|term| Some((missing_indexes(term, leading)?, term)));
            // A parameter tells subscribers apart, and a constant does not.
            let varies = |term: &Expr| term.contains(|part| matches!(part, Expr::Param(_) | Expr::Caller(_)));
            let is_range = |term: &Expr| !matches!(restriction(term), Some((_, Comparison::Eq)));
            options
                .min_by_key(|(missing, term)| (missing.len(), !varies(term), is_range(term)))
                .map(|(missing, _)| missing)
        }
        term => {
            let (column, _) = restriction(term)?;
            Some(if leading.iter().any(|first| first == column) { Vec::new() } else { vec![vec![column]] })
        }
    }
}

fn pins(predicate: &Expr, column: &str) -> bool {
    match predicate {
        Expr::And(terms) => terms.iter().any(|term| pins(term, column)),
        Expr::Or(terms) => terms.iter().all(|term| pins(term, column)),
        term => restriction(term) == Some((column, Comparison::Eq)),
    }
}

/// The column that a term compares with something other than the row, in a way that an index serves.
fn restriction(term: &Expr) -> Option<(&str, Comparison)> {
    let (left, how, right) = match term {
        Expr::Compare(left, how, right) if *how != Comparison::Ne => (left, *how, right),
        Expr::AnyOf(needle, array) if array.columns().is_empty() => (needle, Comparison::Eq, array),
        _ => return None,
    };
    match (&**left, &**right) {
        (Expr::Column(column), other) | (other, Expr::Column(column)) if other.columns().is_empty() => {
            Some((column, how))
        }
        _ => None,
    }
}
