//! Writes `index.d.ts`.

use std::collections::{BTreeSet, HashMap};

use shiprel::Manifest;
use shiprel::manifest::{Op, Param, TableName};

use crate::ops::inserted;
use crate::syntax::{name, object_type, string};
use crate::tables::{Labelled, Tables};
use crate::{Error, types};

pub fn module(manifest: &Manifest, tables: &Tables) -> Result<String, Error> {
    let unknown = server_filled(manifest, tables);
    let mut queries = Vec::new();
    for query in &manifest.queries {
        let label = &tables.get(&query.table).map_err(|problem| problem.within(&query.name))?.label;
        let row = format!("Rows[{}]", string(label));
        let entry = match unknown.get(&query.table) {
            Some(columns) => {
                let columns: Vec<_> = columns.iter().map(|column| string(column)).collect();
                format!("{row}, Predicted<{row}, {}>", columns.join(" | "))
            }
            None => row,
        };
        queries.push(function(&query.name, &query.params, &format!("LiveQuery<{entry}>")));
    }
    let mutations = manifest.mutations.iter().map(|mutation| function(&mutation.name, &mutation.params, "void"));
    Ok(format!(
        include_str!("index.d.ts.in"),
        rows = object_type(tables.iter().map(row)),
        queries = object_type(queries),
        mutations = object_type(mutations),
    ))
}

fn row(Labelled { label, table }: &Labelled) -> String {
    let columns = table.columns.iter().map(|column| {
        let null = if column.nullable { " | null" } else { "" };
        format!("readonly {}: {}{null}", name(&column.name), types::in_row(&column.ty))
    });
    format!("{}: {}", name(label), object_type(columns))
}

/// A property rather than a method, since a method named `new` would declare a constructor.
fn function(function: &str, params: &[Param], result: &str) -> String {
    let members = params.iter().map(|param| {
        let optional = if param.default.is_some() { "?" } else { "" };
        let null = if param.default.as_ref().is_some_and(|value| value.is_null()) { " | null" } else { "" };
        format!("{}{optional}: {}{null}", name(&param.name), types::in_argument(&param.ty))
    });
    let args = match params {
        [] => "args?: Record<string, never>".into(),
        _ if params.iter().all(|param| param.default.is_some()) => format!("args?: {}", object_type(members)),
        _ => format!("args: {}", object_type(members)),
    };
    format!("readonly {}: ({args}) => {result}", name(function))
}

/// For each table, the columns that the server owns, or that some insert leaves to it.
fn server_filled<'a>(manifest: &'a Manifest, tables: &Tables<'a>) -> HashMap<&'a TableName, BTreeSet<&'a str>> {
    let mut filled = HashMap::<_, BTreeSet<_>>::new();
    for table in &manifest.tables {
        for column in table.columns.iter().filter(|column| column.server_fills) {
            filled.entry(&table.name).or_default().insert(column.name.as_str());
        }
    }
    for op in manifest.mutations.iter().flat_map(|mutation| &mutation.ops) {
        let Op::Insert { table, values, .. } = op else { continue };
        for column in tables.get(table).into_iter().flat_map(|found| &found.table.columns) {
            if inserted(column, values).is_none() {
                filled.entry(table).or_default().insert(column.name.as_str());
            }
        }
    }
    filled
}
