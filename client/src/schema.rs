//! Writes `schema.js`: the tables, queries and mutations in the form of `runtime/schema.ts`.

use shiprel::Manifest;
use shiprel::manifest::{Kind, Mutation, Param, Query, SortTerm, Table, Type};

use crate::expression::{Names, inputs};
use crate::syntax::{list, literal, member, object, property, string, strings};
use crate::tables::{Labelled, Tables, column};
use crate::{Error, Problem, ops, types};

pub fn module(manifest: &Manifest, tables: &Tables) -> Result<String, Error> {
    let named = |name: &str, code: Result<String, Problem>| match code {
        Ok(code) => Ok(property(name, &code)),
        Err(problem) => Err(problem.within(name)),
    };
    let queries = manifest.queries.iter().map(|each| named(&each.name, query(each, tables)));
    let mutations = manifest.mutations.iter().map(|each| named(&each.name, mutation(each, tables)));
    Ok(format!(
        "import * as sql from \"./runtime/sql.js\";\n\n\
         const tables = {};\n\nexport const queries = {};\n\nexport const mutations = {};\n",
        object(tables.iter().map(|each| property(&each.label, &table(each.table)))),
        object(queries.collect::<Result<Vec<_>, _>>()?),
        object(mutations.collect::<Result<Vec<_>, _>>()?),
    ))
}

fn table(table: &Table) -> String {
    let columns = table.columns.iter().map(|column| property(&column.name, &types::runtime(&column.ty)));
    let mut properties = vec![property("columns", &object(columns)), property("key", &strings(&table.key))];
    let unpredictable: Vec<_> = (table.columns.iter())
        .filter(|column| column.server_fills || matches!(types::element(&column.ty), Type::Other(_)))
        .map(|column| string(&column.name))
        .collect();
    properties.extend((!unpredictable.is_empty()).then(|| property("unpredictable", &list(unpredictable))));
    object(properties)
}

fn params(params: &[Param]) -> String {
    let described = params.iter().map(|param| {
        let default = param.default.iter().map(|value| property("default", &literal(value)));
        property(&param.name, &object([property("type", &types::runtime(&param.ty))].into_iter().chain(default)))
    });
    property("params", &object(described))
}

fn query(query: &Query, tables: &Tables) -> Result<String, Problem> {
    let Labelled { label, table } = tables.get(&query.table)?;
    let predicate = Names::of(&query.params).over(table).code(&query.predicate)?;
    let call = inputs([&query.predicate]).map_or(String::new(), |pattern| format!(", {pattern}"));
    let by_key = table.key.iter().map(|name| SortTerm { column: name.clone(), descending: false, nulls_first: false });
    let terms = query.order.iter().cloned().chain(by_key).map(|term| sort_term(table, &term));
    Ok(object([
        params(&query.params),
        property("table", &member("tables", label)),
        property("where", &format!("(row{call}) => {predicate}")),
        property("order", &list(terms.collect::<Result<Vec<_>, _>>()?)),
    ]))
}

fn sort_term(table: &Table, term: &SortTerm) -> Result<String, Problem> {
    let mut properties = vec![property("column", &string(&column(table, &term.column)?.name))];
    properties.extend(term.descending.then(|| property("descending", "true")));
    properties.extend(term.nulls_first.then(|| property("nullsFirst", "true")));
    Ok(object(properties))
}

fn mutation(mutation: &Mutation, tables: &Tables) -> Result<String, Problem> {
    Ok(object([
        property("kind", &kind(mutation.kind)),
        params(&mutation.params),
        property("checks", &ops::checks(&mutation.params, &mutation.checks)?),
        property("ops", &ops::ops(&mutation.params, &mutation.ops, tables)?),
    ]))
}

fn kind(kind: Kind) -> String {
    string(match kind {
        Kind::Accepted => "accepted",
        Kind::Request => "request",
        Kind::Server => "server",
    })
}
