//! The includes of a refreshed query, which are read after its own rows and in the same snapshot.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Oid};
use shiprel::manifest::{Field, Include, SortTerm};
use shiprel::value::Type;
use shiprel::{Expr, Value};

use super::columns::origin;
use super::level::{Level, moved};
use super::sources::{Place, Walker};
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::table::Table;
use crate::compile::access::source::Source;
use crate::compile::ast::Query;
use crate::compile::query::include::{Steps, follow};
use crate::pg::problem::{Outcome, Problem};

/// How to read one step's rows.
pub struct StepRead {
    pub path: String,
    pub parent: Option<usize>,
    /// The cells of the earlier rows that lead here, each with the type of an array of its values.
    pub links: Vec<(usize, Oid)>,
    /// Takes the query's arguments and then those arrays, and selects the columns that sync.
    pub sql: String,
}

/// A result that is no table's rows can be followed forward, along a column that shows a foreign key as it is.
pub fn resolve(
    catalog: &Catalog,
    declaration: &Declaration,
    table: Option<&Rc<Table>>,
    fields: &[Field],
    query: &Query,
) -> Outcome<Steps> {
    if let Some(table) = table {
        return Steps::of(catalog, declaration, table);
    }
    Steps::starting(catalog, declaration, |name| {
        let no_key = || {
            let message = format!("the result has no column \"{name}\" that is a foreign key of a synced table");
            Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message)
                .hint("Begin the path with a column of the result that shows such a key unchanged.")
        };
        let target = fields.iter().position(|field| field.name == name).map(|position| query.targets()[position]);
        let found = target.and_then(|target| origin(catalog, &Level::bare(query, None), target)).ok_or_else(no_key)?;
        let (include, source) = follow(catalog, declaration, &found.table, &found.table.column(found.number)?.name)?;
        let ([(_, theirs)], false) = (&include.on[..], include.is_many) else { return Err(no_key()) };
        let on = vec![(name.to_owned(), theirs.clone())];
        Ok((Include { name: name.to_owned(), path: name.to_owned(), on, ..include }, source))
    })
}

/// Finds what each step reads. What the rows before it are known to have in a key holds for its own key too.
pub fn walk(
    catalog: &Catalog,
    walker: &mut Walker,
    steps: &Steps,
    (fields, root): (&[Field], &Query),
    search_path: &str,
    analyse: impl Fn(&str) -> Outcome<Query>,
) -> Outcome<()> {
    let at = Place::outermost(search_path);
    let mut done: Vec<(Query, Vec<Expr>)> = Vec::new();
    for (include, source) in steps.includes.iter().zip(&steps.included) {
        let (query, wanted) = include.parent.map_or((root, &[][..]), |parent| (&done[parent].0, &done[parent].1));
        let earlier = Level::new(catalog, query, None, wanted, at.known);
        let mut wanted = Vec::new();
        for (ours, theirs) in &include.on {
            let terms = earlier.of_output(catalog, earlier_cell(steps, fields, include, ours) as i64 + 1, at.known);
            wanted.extend(terms.iter().map(|term| moved(term, cell(&source.table, theirs) as i64 + 1)));
        }
        let query = analyse(&source.select(&source.table.synced_columns()?))?;
        walker.query(&query, None, &wanted, at)?;
        done.push((query, wanted));
    }
    Ok(())
}

pub fn reads(catalog: &Catalog, steps: &Steps, fields: &[Field], parameters: usize) -> Outcome<Vec<StepRead>> {
    let read = |(include, source): (&Include, &Source)| {
        let (mut links, mut arrays, mut conditions) = (Vec::new(), Vec::new(), String::new());
        for (number, (ours, theirs)) in (1..).zip(&include.on) {
            let column = source.table.named(theirs);
            links.push((earlier_cell(steps, fields, include, ours), array_of(column.type_oid.0)));
            arrays.push(format!("pg_catalog.unnest(${})", parameters + number));
            conditions += &format!(" AND ship_row.{} = ship_key.k{number}", column.sql);
        }
        let names: Vec<_> = (1..=links.len()).map(|number| format!("k{number}")).collect();
        let sql = format!(
            "SELECT ship_found.* FROM ROWS FROM ({}) ship_key ({}), LATERAL ({}{conditions}{}) ship_found",
            arrays.join(", "),
            names.join(", "),
            source.select(&source.table.synced_columns()?),
            first_rows(catalog, source)
        );
        Ok(StepRead { path: include.path.clone(), parent: include.parent, links, sql })
    };
    steps.includes.iter().zip(&steps.included).map(read).collect()
}

/// The clauses that keep the first rows, in the order that the client sorts them in.
fn first_rows(catalog: &Catalog, source: &Source) -> String {
    let limit = match &source.limit {
        Some(Expr::Param(position)) => format!("${}", position + 1),
        Some(Expr::Const(Value::Int(count))) => count.to_string(),
        Some(Expr::Const(Value::BigInt(count))) => count.to_string(),
        _ => return String::new(),
    };
    let term = |(position, SortTerm { column, descending, nulls_first }): (usize, SortTerm)| {
        let column = source.table.named(&column);
        let is_text = matches!(catalog.type_of(column.type_oid.0, -1), Type::Text(_));
        let tie = || format!("ship_row.{}{}", column.sql, if is_text { " COLLATE \"C\"" } else { "" });
        let value = source.order_sql.get(position).cloned().unwrap_or_else(tie);
        format!("{value}{} NULLS {}", if descending { " DESC" } else { "" }, if nulls_first { "FIRST" } else { "LAST" })
    };
    let order: Vec<_> = source.sort_terms().into_iter().enumerate().map(term).collect();
    format!(" ORDER BY {} LIMIT {limit}", order.join(", "))
}

fn earlier_cell(steps: &Steps, fields: &[Field], include: &Include, column: &str) -> usize {
    match include.parent {
        Some(parent) => cell(&steps.included[parent].table, column),
        None => fields.iter().position(|field| field.name == column).expect("a link's column travels"),
    }
}

fn cell(table: &Table, column: &str) -> usize {
    table.synced.iter().flatten().position(|name| name == column).expect("a link's column syncs")
}

/// The earlier row's column may be a wider integer, and its value need not pass a domain's checks.
fn array_of(type_oid: Oid) -> Oid {
    // SAFETY: catalog lookups.
    unsafe {
        match pg_sys::getBaseType(type_oid) {
            pg_sys::INT2OID | pg_sys::INT4OID => pg_sys::INT8ARRAYOID,
            base => pg_sys::get_array_type(base),
        }
    }
}
