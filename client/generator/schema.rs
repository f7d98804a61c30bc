//! Writes `schema.js`: the declarations in the form of `runtime/schema/schema.ts`.

use shiprel::Manifest;
use shiprel::manifest::contract::Contract;
use shiprel::manifest::{Mutation, Param, Patch, Reference, Returns, Table, Undo};
use shiprel::value::Type;

use crate::signature::params;
use crate::syntax::{call, flag, import, list, member, object, property, string, strings};
use crate::tables::{Labelled, Tables, column};
use crate::{Error, Problem, conditions, features, ops, queries, types};

pub fn module(manifest: &Manifest, tables: &Tables) -> Result<String, Error> {
    let named = |name: &str, code: Result<String, Problem>| match code {
        Ok(code) => Ok(property(name, &code)),
        Err(problem) => Err(problem.within(name)),
    };
    let (query_imports, queries) = queries::definitions(manifest, tables)?;
    let mutations = manifest.mutations.iter().map(|each| named(&each.name, mutation(each, tables)));
    let fetches = (manifest.fetches.iter())
        .map(|each| property(&each.name, &call("fetched", [signature(&each.params, &each.returns)])));
    let patches = tables.patches().map(|(table, each)| match patch(table, each) {
        Ok(code) => Ok(property(&table.label, &code)),
        Err(problem) => Err(problem.within(&each.name)),
    });
    let (imports, parts) = features::code(&features::all(manifest, tables)?);
    let imports = query_imports + &definition_imports(manifest, tables) + &imports;
    Ok(format!(
        "import * as sql from \"./runtime/values/sql.js\";\n{imports}\nexport const tables = {};\n\n\
         export const queries = {};\n\nexport const mutations = {};\n\n\
         export const fetches = {};\n\nexport const patches = {};\n\nexport const claims = {};\n{parts}",
        object(tables.iter().map(|each| property(&each.label, &table(manifest, tables, each.table)))),
        queries,
        object(mutations.collect::<Result<Vec<_>, _>>()?),
        object(fetches),
        object(patches.collect::<Result<Vec<_>, _>>()?),
        if manifest.claims.may_be_any { "null".into() } else { strings(&manifest.claims.names) },
    ))
}

/// Some definitions bring code of their own, which a client has only if it has such a definition.
fn definition_imports(manifest: &Manifest, tables: &Tables) -> String {
    let imports = [
        ("patch", "features/patches", tables.patches().next().is_some()),
        ("server", "features/server-calls", manifest.mutations.iter().any(|mutation| mutation.returns.is_some())),
        ("fetched", "features/server-calls", !manifest.fetches.is_empty()),
    ];
    imports.into_iter().filter(|(.., is_used)| *is_used).map(|(name, module, _)| import(name, module)).collect()
}

fn table(manifest: &Manifest, tables: &Tables, table: &Table) -> String {
    let columns = table.columns.iter().map(|column| property(&column.name, &types::runtime(&column.ty)));
    let mut properties = vec![property("columns", &object(columns)), property("key", &strings(&table.key))];
    let unpredictable: Vec<_> = (table.columns.iter())
        .filter(|column| column.server_fills || matches!(types::element(&column.ty), Type::Other(_)))
        .map(|column| string(&column.name))
        .collect();
    properties.extend((!unpredictable.is_empty()).then(|| property("unpredictable", &list(unpredictable))));
    let indexed = conditions::indexed(manifest, table);
    properties.extend((!indexed.is_empty()).then(|| property("indexed", &strings(&indexed))));
    let reference =
        |it: &Reference| Some(list([member("tables", &tables.get(&it.table).ok()?.label), strings(&it.columns)]));
    let references: Vec<_> = table.references.iter().filter_map(reference).collect();
    properties.extend((!references.is_empty()).then(|| property("references", &format!("() => {}", list(references)))));
    match &table.tree {
        Some(tree) => call("tree", [object(properties), features::trees::hierarchy(table, tree)]),
        None => object(properties),
    }
}

fn mutation(mutation: &Mutation, tables: &Tables) -> Result<String, Problem> {
    let contract = string(&Contract::of_mutation(mutation).hash_without_kind);
    let undo = match &mutation.undo {
        Undo::Derived => None,
        Undo::None | Undo::Impossible(_) => Some(property("undo", &string("none"))),
        Undo::By(other) => Some(property("undo", &object([property("by", &string(other))]))),
    };
    if let Some(returns) = &mutation.returns {
        let server = call("server", [signature(&mutation.params, returns), contract]);
        return Ok(undo.map_or(server.clone(), |undo| object([format!("...{server}"), undo])));
    }
    let mut properties = vec![property("kind", &string(mutation.kind.name())), property("contract", &contract)];
    properties.extend((!mutation.supports.is_empty()).then(|| property("supports", &strings(&mutation.supports))));
    properties.extend(undo);
    properties.extend(flag("onlineOnly", !mutation.queues_offline));
    properties.extend(features::trees::rooted(mutation, tables));
    properties.extend([
        params(&mutation.params),
        property("checks", &ops::checks(&mutation.params, &mutation.checks)?),
        property("ops", &ops::ops(&mutation.params, &mutation.ops, tables)?),
    ]);
    Ok(object(properties))
}

/// The parameters and result of a function that only the server can run.
fn signature(given: &[Param], returns: &Returns) -> String {
    let columns = returns.columns.iter().map(|(name, ty)| list([string(name), types::runtime(ty)]));
    let mut properties = vec![params(given), property("columns", &list(columns))];
    properties.extend(flag("many", returns.is_set));
    properties.extend(flag("scalar", returns.is_scalar));
    object(properties)
}

fn patch(Labelled { label, table }: &Labelled, patch: &Patch) -> Result<String, Problem> {
    let mut fields = Vec::new();
    for field in &patch.fields {
        let column = column(table, &field.column)?;
        let value = [Param { name: "value".into(), ty: column.ty.clone(), default: None }];
        let mut properties = vec![property("set", &string(field.set.name()))];
        properties.extend(field.inc.map(|kind| property("inc", &string(kind.name()))));
        properties.extend(flag("nullable", column.nullable));
        properties
            .push(property("contract", &string(&Contract::of_field(table, &patch.name, field).hash_without_kind)));
        properties.push(property("checks", &ops::checks(&value, &field.checks)?));
        fields.push(property(&field.column, &object(properties)));
    }
    Ok(call("patch", [string(&patch.name), member("tables", label), object(fields)]))
}
