//! A synced table: whether it can sync, and what must be captured for its policies.

use std::collections::{BTreeMap, BTreeSet};

use pgrx::pg_sys::Oid;
use pgrx::{PgLogLevel, PgSqlErrorCode};
use shiprel::access::Access;
use shiprel::{Expr, Value, manifest};

use super::access;
use crate::catalog::Catalog;
use crate::catalog::keys::{Foreign, Keys};
use crate::catalog::roles::{readers, role_name};
use crate::catalog::table::{Attribute, Table};
use crate::hooks;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

/// The columns that access rules read, by the oid of their table.
pub type Needs = BTreeMap<u32, BTreeSet<String>>;

/// Checks a table's declaration, for each role that may come to subscribe to it.
pub fn needs(catalog: &Catalog, table: &Table) -> Outcome<Needs> {
    check(catalog, table).map_err(|problem| problem.within(format!("table \"{}\" cannot sync", table.name)))?;
    hooks::features().try_for_each(|feature| feature.check_table(catalog, table))?;
    let (mut needs, mut refused, mut served) = (Needs::new(), Vec::new(), 0);
    let readers = readers(table.oid.0);
    let is_granted = readers.iter().any(|reader| reader.may_select);
    for reader in readers {
        // Any other role is compiled for only so that a later GRANT finds its columns captured.
        let counts = reader.may_select || !is_granted;
        match access::compile(catalog, table, reader.role.0) {
            Ok(access) => {
                add_needs(&mut needs, table, &access);
                served += usize::from(counts);
            }
            Err(problem) if counts && reader.is_default => return Err(problem),
            Err(problem) if counts => refused.push((reader.role.0, problem)),
            Err(_) => {}
        }
    }
    for (role, problem) in refused {
        if served == 0 {
            return Err(problem);
        }
        let message = format!("role \"{}\" cannot subscribe to table \"{}\"", role_name(role), table.name);
        problem.within(message).report(PgLogLevel::WARNING);
    }
    let synced = table.synced.iter().flatten().cloned().collect();
    for (relation, columns) in needs.iter().chain([(&table.oid.0.into(), &synced)]) {
        depend_on_types(catalog, (*relation).into(), columns);
    }
    Ok(needs)
}

/// A change to any type inside a captured column changes what its values print as.
fn depend_on_types(catalog: &Catalog, relation: Oid, columns: &BTreeSet<String>) {
    let objects = select!(
        "SELECT to_json(coalesce(nullif(typrelid, 0), oid)) FROM ship.types_within($1, $2)",
        relation,
        Vec::from_iter(columns.iter().cloned())
    );
    oids(objects).into_iter().for_each(|object| catalog.depend_on(object));
}

pub fn add_needs(needs: &mut Needs, table: &Table, access: &Access) {
    needs.entry(table.oid.0.into()).or_default().extend(access.topic().into_iter().map(str::to_owned));
    for watch in access.watches() {
        needs.entry(watch.relation.0).or_default().extend(watch.columns.iter().cloned());
    }
}

pub fn manifest(catalog: &Catalog, table: &Table) -> Outcome<manifest::Table> {
    let column = |attribute: &Attribute| manifest::Column {
        server_fills: table.is_server_filled(&attribute.name),
        ..catalog.column(attribute)
    };
    let columns = table.synced_columns()?.into_iter().map(column).collect();
    let (tree, soft_delete) = (table.tree.clone(), table.soft_delete.clone());
    let (name, key) = (table.table_name(), table.key.clone());
    Ok(manifest::Table { name, columns, key, references: Vec::new(), tree, soft_delete, patch: None })
}

pub fn references(catalog: &Catalog, table: &Table) -> Vec<manifest::Reference> {
    let reference = |key: Foreign| {
        let parent = catalog.table(key.parent.0);
        let own = |name: &String| key.parts.iter().find(|(own, its)| its == name && table.syncs(&own.name));
        let columns = parent.key.iter().map(|name| Some(own(name)?.0.name.clone())).collect::<Option<_>>()?;
        Some(manifest::Reference { table: parent.table_name(), columns })
    };
    Keys::of(table).foreign.into_iter().filter_map(reference).collect()
}

fn check(catalog: &Catalog, table: &Table) -> Outcome<()> {
    let unready = |message: &str| Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message);
    table.check_capturable()?;
    if table.key.is_empty() {
        return Err(unready("it has no primary key").hint("Add one. To replace one, do both in one ALTER TABLE."));
    }
    if !table.row_security {
        return Err(unready("it has no row security").hint(
            "Give ship.sync members, via, owner, token or public, or enable row level security and add policies.",
        ));
    }
    for column in table.synced_columns()? {
        table.column(column.number)?;
        catalog.column(column);
    }
    if let Some(column) = table.key.iter().find(|column| !table.syncs(column)) {
        unsupported!("key column \"{column}\" does not sync"; "List it in columns, and let the role select it.");
    }
    let token_indexes = oids(select!(
        "SELECT to_json(ship.check_token(relation, own_column)) FROM ship.shorthands
         WHERE (relation, kind) = ($1, 'token')",
        table.oid.0
    ));
    token_indexes.into_iter().for_each(|index| catalog.depend_on(index));

    check_options(catalog, table)
}

/// Whether the columns in `writable`, `server_fills` and `soft_delete` can play those parts.
fn check_options(catalog: &Catalog, table: &Table) -> Outcome<()> {
    const SYNC_IT: &str = "List it in columns, and let the role select it.";
    let refuse = |option: &str, name: &str, flaw: &str, hint: &str| {
        let message = format!("{option} column \"{name}\" {flaw}");
        Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_COLUMN_DEFINITION, message).hint(hint))
    };
    for name in table.writable.iter().flatten() {
        let column = table.attribute(name)?;
        let (flaw, hint) = match () {
            () if table.key.contains(name) => ("is part of the primary key", "Leave it out of writable."),
            () if column.is_generated || column.is_identity => ("is generated", "Leave it out of writable."),
            () if table.is_server_filled(name) => ("is also in server_fills", "Leave it out of one of them."),
            () if !table.syncs(name) => ("does not sync", SYNC_IT),
            () => continue,
        };
        return refuse("writable", name, flaw, hint);
    }
    if let Some(name) = table.key.iter().find(|name| table.is_server_filled(name)) {
        let hint = "Let the client make the key, or insert with a server mutation.";
        return refuse("server_fills", name, "is part of the primary key", hint);
    }
    let Some(name) = &table.soft_delete else { return Ok(()) };
    let column = catalog.column(table.attribute(name)?);
    let meaning = "Use a column such as deleted_at timestamptz, where null means that the row is not trashed.";
    match column.default {
        _ if !table.syncs(name) => refuse("soft_delete", name, "does not sync", SYNC_IT),
        _ if !column.nullable => refuse("soft_delete", name, "cannot be null", meaning),
        Some(Expr::Const(Value::Null)) => Ok(()),
        _ => refuse("soft_delete", name, "is not null in a new row", meaning),
    }
}
