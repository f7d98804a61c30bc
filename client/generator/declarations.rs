//! Writes `index.d.ts`.

use std::collections::{BTreeSet, HashMap};

use shiprel::manifest::{
    Aggregate, Column, Field, Include, Op, Param, Patch, Query, Refreshed, Returns, Table, TableName, Total,
};
use shiprel::{Expr, Manifest};

use crate::ops::inserted;
use crate::signature::signature;
use crate::syntax::{name, object_type, string};
use crate::tables::{Labelled, Tables, column};
use crate::{Error, Problem, features, types};

pub fn module(manifest: &Manifest, tables: &Tables, is_thin: bool) -> Result<String, Error> {
    let unknown = server_filled(manifest, tables);
    let queries = (manifest.queries.iter().map(|it| (&it.name, &it.params, query(it, tables, unknown.get(&it.table)))))
        .chain(manifest.aggregates.iter().map(|it| (&it.name, &it.params, aggregate(it, tables))))
        .chain(manifest.refreshed.iter().map(|it| (&it.name, &it.params, refreshed(it, tables))))
        .map(|(name, params, data)| match data {
            Ok(data) => Ok(function(name, params, &format!("Live<{data}>"))),
            Err(problem) => Err(problem.within(name)),
        });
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
    format!("{}: {}", name(label), entry_of(&row, unknown.into_iter().flatten().copied()))
}

/// The entry of a row whose prediction may lack the fields in `unknown`.
fn entry_of<'a>(row: &str, unknown: impl Iterator<Item = &'a str>) -> String {
    let unknown: Vec<_> = unknown.map(string).collect();
    match unknown.is_empty() {
        true => format!("Entry<{row}>"),
        false => format!("Entry<{row}, Predicted<{row}, {}>>", unknown.join(" | ")),
    }
}

/// The entry of a result that is not a table's row.
fn result_entry(fields: &[Field], is_scalar: bool, unknown: &[&str]) -> String {
    let cell = |field: &Field| format!("{}{}", types::in_row(&field.ty), if field.nullable { " | null" } else { "" });
    match fields {
        [only] if is_scalar && unknown.is_empty() => format!("Entry<{}>", cell(only)),
        [only] if is_scalar => format!("Entry<{0}, {0} | undefined>", cell(only)),
        _ => {
            let members = fields.iter().map(|field| format!("readonly {}: {}", name(&field.name), cell(field)));
            entry_of(&object_type(members), unknown.iter().copied())
        }
    }
}

fn table_entry(table: &TableName, tables: &Tables) -> Result<String, Problem> {
    Ok(format!("Entries[{}]", string(&tables.get(table)?.label)))
}

fn query(query: &Query, tables: &Tables, unknown: Option<&BTreeSet<&str>>) -> Result<String, Problem> {
    let entry = match &query.projection {
        None => table_entry(&query.table, tables)?,
        Some(projection) => {
            let (mut fields, mut filled) = (Vec::new(), Vec::new());
            for (name, source) in &projection.fields {
                let Column { ty, nullable, .. } = column(tables.get(&query.table)?.table, source)?;
                fields.push(Field { name: name.clone(), ty: ty.clone(), nullable: *nullable });
                filled.extend(unknown.is_some_and(|all| all.contains(&**source)).then_some(&**name));
            }
            result_entry(&fields, projection.is_scalar, &filled)
        }
    };
    data(entry, !query.is_one, None, &query.includes, tables)
}

fn aggregate(query: &Aggregate, tables: &Tables) -> Result<String, Problem> {
    let shown: Vec<_> = query.totals.iter().take(query.shown).map(|(field, _)| field.clone()).collect();
    let entry = result_entry(&shown, query.is_scalar, &[]);
    let has_one_row = query.having == Expr::TRUE && !query.totals.iter().any(|(_, it)| matches!(it, Total::Group(_)));
    if query.is_one && has_one_row { Ok(entry) } else { data(entry, !query.is_one, None, &[], tables) }
}

fn refreshed(query: &Refreshed, tables: &Tables) -> Result<String, Problem> {
    let entry = match &query.table {
        Some(table) => table_entry(table, tables)?,
        None => result_entry(&query.fields, query.is_scalar, &[]),
    };
    data(entry, !query.is_one, None, &query.includes, tables)
}

/// Such entries with the steps that follow `position`, as a list or as one.
fn data(
    entry: String,
    is_many: bool,
    position: Option<usize>,
    steps: &[Include],
    tables: &Tables,
) -> Result<String, Problem> {
    let mut included = Vec::new();
    for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.parent == position) {
        let rows = data(table_entry(&step.table, tables)?, step.is_many, Some(at), steps, tables)?;
        included.push(format!("readonly {}: {rows}", name(&step.name)));
    }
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
