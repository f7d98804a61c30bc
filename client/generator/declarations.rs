//! Writes `index.d.ts`.

use std::collections::{BTreeSet, HashMap};

use shiprel::Manifest;
use shiprel::manifest::{Column, Include, Op, Param, Patch, Query, Returns, Table, TableName};

use crate::ops::inserted;
use crate::signature::signature;
use crate::syntax::{name, object_type, string};
use crate::tables::{Labelled, Tables, column};
use crate::{Error, Problem, features, types};

pub fn module(manifest: &Manifest, tables: &Tables, is_thin: bool) -> Result<String, Error> {
    let unknown = server_filled(manifest, tables);
    let queries = manifest.queries.iter().map(|each| query(each, tables).map_err(|problem| problem.within(&each.name)));
    let mutations = manifest.mutations.iter().map(|mutation| {
        function(&mutation.name, &mutation.params, &mutation.returns.as_ref().map_or("void".into(), promise))
    });
    let fetches = manifest.fetches.iter().map(|fetch| function(&fetch.name, &fetch.params, &promise(&fetch.returns)));
    let patches = tables.patches().map(|(Labelled { label, table }, patch)| {
        let patchable = patchable(table, patch).map_err(|problem| problem.within(&patch.name))?;
        Ok(format!("readonly {}: {patchable}", name(label)))
    });
    let (part_types, parts) = features::declarations(&features::all(manifest, tables)?);
    Ok(format!(
        include_str!("templates/index.d.ts.in"),
        client = if is_thin { "ThinClient" } else { "Client" },
        part_types = part_types,
        parts = parts,
        rows = object_type(tables.iter().map(row)),
        entries = object_type(tables.iter().map(|each| entry(&each.label, unknown.get(&each.table.name)))),
        queries = object_type(queries.collect::<Result<Vec<_>, _>>()?),
        mutations = object_type(mutations),
        fetches = object_type(fetches),
        patches = object_type(patches.collect::<Result<Vec<_>, _>>()?),
    ))
}

fn row(Labelled { label, table }: &Labelled) -> String {
    let cell =
        |column: &Column| format!("readonly {}: {}{}", name(&column.name), types::in_row(&column.ty), null(column));
    format!("{}: {}", name(label), object_type(table.columns.iter().map(cell)))
}

fn null(column: &Column) -> &'static str {
    if column.nullable { " | null" } else { "" }
}

fn entry(label: &str, unknown: Option<&BTreeSet<&str>>) -> String {
    let row = format!("Rows[{}]", string(label));
    let guess = unknown.map_or(String::new(), |columns| {
        let columns: Vec<_> = columns.iter().map(|column| string(column)).collect();
        format!(", Predicted<{row}, {}>", columns.join(" | "))
    });
    format!("{}: Entry<{row}{guess}>", name(label))
}

fn query(query: &Query, tables: &Tables) -> Result<String, Problem> {
    let data = data(&query.table, !query.is_one, None, &query.includes, tables)?;
    Ok(function(&query.name, &query.params, &format!("Live<{data}>")))
}

/// The entries of `table` with the steps that follow `position`, as a list or as one.
fn data(
    table: &TableName,
    is_many: bool,
    position: Option<usize>,
    steps: &[Include],
    tables: &Tables,
) -> Result<String, Problem> {
    let mut included = Vec::new();
    for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.parent == position) {
        let rows = data(&step.table, step.is_many, Some(at), steps, tables)?;
        included.push(format!("readonly {}: {rows}", name(&step.name)));
    }
    let entry = format!("Entries[{}]", string(&tables.get(table)?.label));
    let entry = if included.is_empty() { entry } else { format!("Including<{entry}, {}>", object_type(included)) };
    Ok(if is_many { format!("readonly {entry}[]") } else { format!("{entry} | null") })
}

/// Postgres promises of no result that it is not null.
fn promise(Returns { columns, is_set, is_scalar }: &Returns) -> String {
    let cell = |ty| format!("{} | null", types::in_row(ty));
    let row = match &columns[..] {
        [] => return "Promise<void>".into(),
        [(_, ty)] if *is_scalar => cell(ty),
        _ => object_type(columns.iter().map(|(column, ty)| format!("{}: {}", name(column), cell(ty)))),
    };
    if *is_set { format!("Promise<Array<{row}>>") } else { format!("Promise<{row}>") }
}

fn patchable(table: &Table, patch: &Patch) -> Result<String, Problem> {
    let argument = |name: &str| column(table, name).map(|column| types::in_argument(&column.ty));
    let key = match &table.key[..] {
        [only] => argument(only)?,
        several => {
            let members = several.iter().map(|part| Ok(format!("{}: {}", name(part), argument(part)?)));
            object_type(members.collect::<Result<Vec<_>, _>>()?)
        }
    };
    let mut changes = Vec::new();
    for field in &patch.fields {
        let (value, null) = (argument(&field.column)?, null(column(table, &field.column)?));
        let inc = field.inc.map_or(String::new(), |_| format!(" | IncBy<{value}>"));
        changes.push(format!("{}?: SetTo<{value}{null}>{inc}", name(&field.column)));
    }
    Ok(format!("Patchable<{key}, {}>", object_type(changes)))
}

/// A property rather than a method, since a method named `new` would declare a constructor.
fn function(function: &str, params: &[Param], result: &str) -> String {
    format!("readonly {}: {}", name(function), signature(params, None, result))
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
