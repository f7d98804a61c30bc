//! The strategies `rows` and `window`: some rows of one table, whole or as a list of columns.

use shiprel::manifest::{self, Include, Projection};
use shiprel::value::Type;

use super::body::{Body, gives_rows};
use super::columns::check_synced;
use super::filter::Joins;
use super::include::Steps;
use super::window;
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::table::Table;
use crate::compile::access::source::Source;
use crate::compile::ast::{Node, Var};
use crate::pg::problem::{Outcome, unsupported};

pub struct Rows {
    pub query: manifest::Query,
    pub own: Source,
}

/// `is_room` keeps every row of a function that gives one, since a room must find that there is only one.
pub fn compile(catalog: &Catalog, declaration: &Declaration, body: &Body, is_room: bool) -> Outcome<(Rows, Steps)> {
    let is_one = !body.returns.is_set;
    let select = &if is_one { body.select.clone().without_limit_one() } else { body.select.clone() };
    window::check_clauses(select)?;
    let is_distinct = !select.distinct().is_empty();
    let mut own = Joins::of(catalog, select)?.rows(select, is_distinct)?.0.without_trash();
    let table = own.table.clone();
    let fields = if gives_rows(select, body.result, &table) { None } else { Some(fields(catalog, body, &table)?) };
    let lacks = |key: &String| fields.as_ref().is_some_and(|fields| fields.iter().all(|(_, column)| column != key));
    if is_distinct && table.key.iter().any(lacks) {
        unsupported!("it uses DISTINCT"; "Use GROUP BY, or select the primary key too.");
    }
    window::sort(catalog, &mut own, select)?;
    own.limit = window::limit(catalog, &own, select, &body.params, None)?;

    let steps = Steps::of(catalog, declaration, &table)?;
    if is_one && own.limit.is_none() && !is_room && steps.check_links(&table, true).is_ok() {
        own.limit = window::first_row(catalog, &own, None);
    }
    steps.check_links(&table, own.needs_view())?;
    let projection = fields.map(|fields| project(&own, fields, body.returns.is_scalar, &steps.includes));
    own.sent = projection.as_ref().map(|projection| projection.sent.clone());
    let query = manifest::Query {
        name: body.name.clone(),
        params: body.params.clone(),
        table: table.table_name(),
        predicate: own.predicate.clone(),
        related: own.manifest_related(),
        order: own.order.clone(),
        is_one,
        includes: steps.includes.clone(),
        limit: own.limit.clone(),
        projection,
    };
    Ok((Rows { query, own }, steps))
}

/// Each field of the result, with the column that it shows.
fn fields(catalog: &Catalog, body: &Body, table: &Table) -> Outcome<Vec<(String, String)>> {
    let targets = body.select.targets();
    if targets.len() != body.returns.columns.len() || targets.is_empty() {
        unsupported!("its result is neither rows nor columns of table \"{}\"", table.name);
    }
    let field = |(target, (name, ty)): (&Node, &(String, Type))| {
        let Some(var) = target.get::<Var>() else {
            unsupported!("it computes \"{name}\""; "Select plain columns, which may be generated ones.");
        };
        let column = table.column(var.number())?;
        check_synced(table, [column.name.as_str()])?;
        // Postgres casts the result to the declared type.
        let types = [column.modifier, -1].map(|modifier| catalog.type_of(column.type_oid.0, modifier));
        if !types.contains(ty) && !matches!((&types[0], ty), (Type::Text(_), Type::Text(None))) {
            unsupported!("it gives column \"{}\" as another type", column.name; format!("Declare \"{name}\" with the column's type."));
        }
        Ok((name.clone(), column.name.clone()))
    };
    targets.into_iter().zip(&body.returns.columns).map(field).collect()
}

fn project(own: &Source, fields: Vec<(String, String)>, is_scalar: bool, includes: &[Include]) -> Projection {
    let links = includes.iter().filter(|step| step.parent.is_none()).flat_map(|step| &step.on).map(|(ours, _)| ours);
    let shown = fields.iter().map(|(_, column)| column);
    let read: Vec<_> = shown.chain(&own.table.key).chain(links).map(String::as_str).chain(own.columns()).collect();
    let sent = own.table.synced.iter().flatten().filter(|column| read.contains(&column.as_str())).cloned().collect();
    Projection { fields, is_scalar, sent }
}
