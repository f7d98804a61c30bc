//! Warnings about a live query that is right, but will be slow.

use pgrx::PgSqlErrorCode;
use shiprel::Expr;
use shiprel::access::Deadline;
use shiprel::expr::Comparison;
use shiprel::manifest::SortTerm;
use shiprel::value::Type;

use super::columns::{fixed_columns, is_unique};
use super::live::Live;
use crate::catalog::Catalog;
use crate::catalog::roles::readers;
use crate::catalog::table::Table;
use crate::compile::access;
use crate::compile::access::source::Source;
use crate::pg::problem::Problem;
use crate::pg::select::select;

pub fn on(catalog: &Catalog, live: &Live) -> Vec<Problem> {
    let (name, mut advice) = (&live.name, Vec::new());
    let mut advise = |what: String, indexes: Vec<String>| {
        advice
            .extend((!indexes.is_empty()).then(|| warning(format!("no index serves {what}")).hint(indexes.join(" "))));
    };
    if let Some(own) = live.own() {
        advise(format!("live query \"{name}\""), indexes(catalog, own, &[]));
    }
    for (include, source) in live.includes.iter().zip(&live.included) {
        let link: Vec<_> = include.on.iter().map(|(_, theirs)| theirs.as_str()).collect();
        advise(format!("include \"{}\" of live query \"{name}\"", include.path), indexes(catalog, source, &link));
    }
    advice.extend(live.own().and_then(|own| on_topic(catalog, name, own)));
    advice
}

/// The statements that make the indexes which a source lacks. `link` has the columns by which its rows are included.
fn indexes(catalog: &Catalog, source: &Source, link: &[&str]) -> Vec<String> {
    let (table, leading) = (&*source.table, source.table.leading_columns());
    let sql = |table: &Table, columns: &[&str]| columns.iter().map(|name| table.named(name).sql.clone()).collect();
    let own = match window_index(source, link) {
        Some(columns) if !is_unique(catalog, source, None) => vec![columns],
        _ if link.is_empty() => {
            missing_indexes(&source.predicate, &leading).iter().flatten().map(|columns| sql(table, columns)).collect()
        }
        _ => Vec::from_iter((!leading.iter().any(|first| link.contains(&first.as_str()))).then(|| sql(table, link))),
    };
    let mut all: Vec<_> = own.into_iter().map(|columns: Vec<String>| (table, columns)).collect();
    for rows in source.sources() {
        // Each grant looks for the next row that the clock will reach.
        let (table, fixed) = (&*rows.table, fixed_columns(&rows.predicate));
        for column in Deadline::all_in(&rows.predicate).iter().filter_map(Deadline::column) {
            let is_instant = catalog.type_of(table.named(column).type_oid.0, -1) == Type::TimestampTz;
            let is_served = || columns_after(table, &fixed).iter().any(|(_, (next, _))| next == column);
            if is_instant && !is_served() && !is_unique(catalog, rows, None) {
                all.push((table, sql(table, &[&fixed[..], &[column]].concat())));
            }
        }
        // A change on either side of a relation looks up the rows on the other.
        for related in &rows.related {
            let sides = [(&*rows.table, &related.ours), (&*related.rows.table, &related.theirs)];
            let lacking = sides.into_iter().filter(|(table, column)| !table.leading_columns().contains(column));
            all.extend(lacking.map(|(table, column)| (table, sql(table, &[column]))));
        }
    }
    let statements =
        all.iter().map(|(table, columns)| format!("CREATE INDEX ON {} ({});", table.sql, columns.join(", ")));
    statements.fold(Vec::new(), |known, next| if known.contains(&next) { known } else { [known, vec![next]].concat() })
}

/// The index that a window needs, unless one already gives its rows in the order of its first term. Without one,
/// Postgres sorts every matching row to find the first few.
fn window_index(source: &Source, link: &[&str]) -> Option<Vec<String>> {
    let table = &*source.table;
    let mut fixed: Vec<_> = link.iter().copied().chain(fixed_columns(&source.predicate)).collect();
    fixed.dedup();
    let terms = source.sort_terms().into_iter().zip(source.order_sql.iter().map(Some).chain(std::iter::repeat(None)));
    let terms: Vec<_> = terms.filter(|(term, _)| !fixed.contains(&term.column.as_str())).collect();
    let (first, _) = terms.first().filter(|_| source.limit.is_some() && !source.order.is_empty())?;
    let wanted = (first.column.clone(), first.descending != first.nulls_first);
    let is_served =
        columns_after(table, &fixed).iter().any(|(at, next)| (*at > 0 || fixed.is_empty()) && *next == wanted);
    let sorted = terms.iter().map(|(SortTerm { column, descending, nulls_first }, sql)| {
        let collation = if sql.is_some_and(|sql| sql.ends_with(" COLLATE \"C\")")) { " COLLATE \"C\"" } else { "" };
        let direction = match (descending, nulls_first) {
            (false, false) => "",
            (false, true) => " NULLS FIRST",
            (true, true) => " DESC",
            (true, false) => " DESC NULLS LAST",
        };
        format!("{}{collation}{direction}", table.named(column).sql)
    });
    (!is_served).then(|| fixed.iter().map(|name| table.named(name).sql.clone()).chain(sorted).collect())
}

/// The first column of each index that is not `fixed`, with its position, and with whether its nulls come first when it
/// is read in ascending order.
fn columns_after(table: &Table, fixed: &[&str]) -> Vec<(usize, (String, bool))> {
    select!(
        "SELECT json_build_array(place - 1, json_build_array(attname, (flags & 1 = 1) <> (flags & 2 = 2)))
         FROM pg_index, LATERAL (
           SELECT * FROM unnest(indkey[:indnkeyatts - 1], indoption::smallint[]) WITH ORDINALITY key (number, flags, place)
           LEFT JOIN pg_attribute ON (attrelid, attnum) = ($1, number)
           WHERE (attname = ANY ($2)) IS NOT TRUE ORDER BY place LIMIT 1) first
         WHERE indrelid = $1 AND indisvalid AND attname IS NOT NULL",
        table.oid.0,
        fixed.iter().map(|name| (*name).to_owned()).collect::<Vec<_>>()
    )
}

fn on_topic(catalog: &Catalog, name: &str, Source { table, predicate, .. }: &Source) -> Option<Problem> {
    let roles = readers(table.oid.0).into_iter().filter(|reader| reader.may_select);
    let postgres_checks = roles
        .filter_map(|reader| access::compile(catalog, table, reader.role.0).ok())
        .flat_map(|access| access.postgres_checks);
    let (column, _) = postgres_checks.flat_map(|check| check.test.columns).find(|(it, _)| !pins(predicate, it))?;
    let detail = format!(
        "A policy of table \"{}\" has no set form, so each new value of column \"{column}\" is put to Postgres for each subscriber.",
        table.name
    );
    let hint = format!("Filter by {column} = a parameter, or write the policy as {column} IN (SELECT ...).");
    Some(warning(format!("live query \"{name}\" does not pin its topic")).detail(detail).hint(hint))
}

fn warning(message: String) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_WARNING, message)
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
