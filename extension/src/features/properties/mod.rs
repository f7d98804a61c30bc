//! Fields that users define: `ship.properties` and its inverse.

use pgrx::pg_sys::Oid;
use pgrx::spi::{quote_identifier, quote_literal};
use pgrx::{PgSqlErrorCode, pg_extern};
use serde::Deserialize;
use shiprel::Manifest;
use shiprel::manifest::Bag;

use super::patterns::parts::table_beside;
use super::patterns::script::{beside, fill, run};
use super::patterns::{self, check_name, forget, record};
use crate::catalog::Catalog;
use crate::catalog::pattern::{Kind, Pattern};
use crate::catalog::table::Table;
use crate::declare::arguments::{owned_table, required};
use crate::hooks::Feature;
use crate::pg::problem::{Outcome, Problem, or_raise, unsupported};
use crate::pg::select::{holds, select};

pub struct Properties;

impl Feature for Properties {
    fn describe_table(&self, _catalog: &Catalog, table: &Table, manifest: &mut Manifest) -> Outcome<()> {
        manifest.bags.extend(Pattern::of_kind(table.oid.0, Kind::Properties).map(|pattern| pattern.bag(table)));
        Ok(())
    }

    fn renew(&self) {
        patterns::renew(Kind::Properties, |_| Ok(()));
    }
}

/// The column that says whose definitions apply to a row.
#[derive(Deserialize)]
struct Scope {
    type_sql: String,
    /// What it points to, as SQL. With none, it holds the row's owner.
    target: Option<String>,
    is_owner: bool,
    key_type_sql: String,
}

#[pg_extern(sql = false)]
fn properties(table: Option<Oid>, scope: Option<&str>, name: Option<&str>) {
    let table = or_raise(owned_table(required(table, "table")));
    let refusal = |problem: Problem| problem.within(format!("table \"{}\" cannot have properties", table.name));
    or_raise(declare(&table, scope, name).map_err(refusal));
}

#[pg_extern(sql = false)]
fn drop_properties(table: Option<Oid>) {
    let table = or_raise(owned_table(required(table, "table")));
    let Some(pattern) = declared(&table) else {
        return pgrx::notice!("table \"{}\" has no properties, skipping", table.name);
    };
    or_raise(forget(&pattern));
    for part in Bag::TABLES.iter().rev() {
        run(&format!("SELECT ship.unsync({})", quote_literal(beside(&table, &pattern.bag(&table).part(part)))));
    }
}

fn declared(table: &Table) -> Option<Pattern> {
    Pattern::of_kind(table.oid.0, Kind::Properties).next()
}

fn declare(table: &Table, scope: Option<&str>, name: Option<&str>) -> Outcome<()> {
    table.synced_columns()?;
    let earlier = declared(table);
    let name = name.or(earlier.as_ref().map(|earlier| earlier.name.as_str())).unwrap_or(&table.name).to_owned();
    check_name(&name)?;
    let [key] = &table.key[..] else { unsupported!("its primary key has several columns"; "Use a uuid.") };
    let scope = scope_of(table, scope, key)?;
    earlier.as_ref().map(forget).transpose()?;
    if Pattern::named(Kind::Properties, &name).is_some() {
        unsupported!("the properties of another table are called \"{name}\""; "Give ship.properties a name.");
    }
    let pattern = Pattern::new(Kind::Properties, name, table.oid);
    let bag = pattern.bag(table);
    let value = |word: &str| match word {
        "table" => table.sql.clone(),
        "key_type" => scope.key_type_sql.clone(),
        "scope_type" => scope.type_sql.clone(),
        "scope_key" => scope.target.as_ref().map_or(String::new(), |it| format!("REFERENCES {it} ON DELETE CASCADE")),
        "scope_access" => if scope.target.is_some() { "via" } else { "owner" }.to_owned(),
        "include" => quote_identifier(bag.part("options")),
        part => beside(table, &bag.part(part)),
    };
    if !has_tables(table, &bag, &scope)? {
        run(&fill(include_str!("tables.sql"), &value));
    }
    run(&fill(include_str!("functions.sql"), &value));
    record(&pattern);
    Ok(())
}

fn scope_of(table: &Table, given: Option<&str>, key: &str) -> Outcome<Scope> {
    let mut found: Vec<Scope> = select!(
        "SELECT json_build_object('type_sql', format_type(atttypid, atttypmod),
           'target', (SELECT format('%s (%I)', parent, parent_column) FROM ship.single_foreign_keys
             WHERE (child, child_column) = ($1, name) AND parent IN (SELECT relation FROM ship.synced) LIMIT 1),
           'is_owner', EXISTS (SELECT FROM ship.shorthands WHERE (relation, kind, own_column) = ($1, 'owner', name)),
           'key_type_sql', (SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE (attrelid, attname) = ($1, $3::name)))
         FROM (SELECT CASE WHEN $2 IS NOT NULL THEN ship.column_named($1, $2) ELSE (
             SELECT own_column FROM ship.shorthands WHERE relation = $1 AND kind IN ('via', 'owner') ORDER BY kind DESC LIMIT 1
           ) END) scope (name)
         JOIN pg_attribute ON (attrelid, attname) = ($1, name::name)",
        table.oid.0,
        given,
        key
    );
    match found.pop() {
        Some(scope) if scope.target.is_some() || scope.is_owner => Ok(scope),
        _ => unsupported!("it has no such scope";
            "Give as scope a column with a foreign key to a synced table, or the table's owner column."),
    }
}

/// Whether an earlier declaration has left its tables. Those of anybody else must not come to sync.
fn has_tables(table: &Table, bag: &Bag, scope: &Scope) -> Outcome<bool> {
    let [properties, _, values] = Bag::TABLES.map(|part| table_beside(table, &bag.part(part)));
    let (Some(properties), Some(values)) = (properties, values) else { return Ok(false) };
    let are_ours = holds(select!(
        "SELECT to_json(
           EXISTS (SELECT FROM ship.single_foreign_keys WHERE (child, child_column, parent) = ($3, 'row_id', $1))
           AND obj_description($2, 'pg_class') LIKE 'Made by ship.properties%'
           AND $4 IS NOT DISTINCT FROM (SELECT format('%s (%I)', parent, parent_column) FROM ship.single_foreign_keys
             WHERE (child, child_column) = ($2, 'scope_id') LIMIT 1))",
        table.oid.0,
        properties,
        values,
        scope.target.as_deref()
    ));
    let message = format!("table \"{}\" exists, and was not made for this table and scope", bag.part("properties"));
    are_ours.then_some(true).ok_or_else(|| {
        Problem::new(PgSqlErrorCode::ERRCODE_DUPLICATE_TABLE, message).hint("Give ship.properties another name.")
    })
}
