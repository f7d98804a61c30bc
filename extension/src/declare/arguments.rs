//! Checks and resolves the arguments of declarations.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Oid};

use crate::catalog::Catalog;
use crate::catalog::function::Function;
use crate::catalog::roles::has_rights_of;
use crate::catalog::table::Table;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{change, holds, select};
use crate::pg::session::current_role;
use crate::pg::statement::{Statement, arguments};

/// A list of columns, as people type them.
pub type Names = Option<Vec<Option<String>>>;

pub fn required<T>(argument: Option<T>, name: &str) -> T {
    let code = PgSqlErrorCode::ERRCODE_NULL_VALUE_NOT_ALLOWED;
    argument.unwrap_or_else(|| Problem::new(code, format!("argument \"{name}\" must not be null")).raise())
}

pub fn check_owner(noun: &str, name: &str, owner: Oid) -> Outcome<()> {
    if has_rights_of(current_role(), owner) {
        return Ok(());
    }
    Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, format!("must be owner of {noun} {name}")))
}

/// Looks a name up as the caller would, through a type such as `regclass`.
pub fn look_up(name: &str, through: &str) -> Oid {
    let sql = format!("SELECT $1::pg_catalog.{through}::pg_catalog.oid::pg_catalog.int8");
    match Statement::new(&sql, vec![pg_sys::TEXTOID]).read(arguments![name]).concat()[..] {
        [shiprel::Value::BigInt(oid)] => Oid::from(oid as u32),
        _ => unreachable!("the cast gives one oid or an error"),
    }
}

pub fn owned_table(relation: Oid) -> Outcome<Rc<Table>> {
    if !holds(select!("SELECT to_json(true) FROM pg_class WHERE oid = $1", relation)) {
        let message = format!("table with OID {} does not exist", u32::from(relation));
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_TABLE, message));
    }
    let table = Catalog::default().table(relation);
    check_owner("table", &table.name, table.owner.0)?;
    Ok(table)
}

/// A synced table of the caller's.
pub fn synced_table(table: Option<Oid>) -> Outcome<Rc<Table>> {
    let table = owned_table(required(table, "table"))?;
    synced(table.oid.0).map(|_| table)
}

pub fn synced(relation: Oid) -> Outcome<Oid> {
    let unsynced: Vec<String> = select!(
        "SELECT to_json($1::regclass::text) WHERE NOT EXISTS (SELECT FROM ship.synced WHERE relation = $1)",
        relation
    );
    unsynced.first().map_or(Ok(relation), |name| {
        Err(Problem::new(
            PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            format!("table {name} does not sync"),
        )
        .hint("Run ship.sync for it first."))
    })
}

pub fn owned_function(name: Option<&str>) -> Outcome<Rc<Function>> {
    let name = required(name, "function").trim();
    let oid = look_up(name, if name.ends_with(')') { "regprocedure" } else { "regproc" });
    // Those types also read any number, and a dash.
    if !holds(select!("SELECT to_json(pronamespace <> pg_my_temp_schema()) FROM pg_proc WHERE oid = $1", oid)) {
        let message = format!("function \"{name}\" does not exist, or is temporary");
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_FUNCTION, message));
    }
    let function = Catalog::default().function(oid);
    check_owner("function", &function.name, function.owner.0)?;
    Ok(function)
}

/// A column's name, given as it is stored or as SQL would spell it.
pub fn named(table: &Table, given: Option<&str>, argument: &str) -> String {
    let mut names: Vec<String> =
        change!("SELECT to_json(ship.column_named($1, $2))", table.oid.0, required(given, argument));
    names.remove(0)
}

pub fn named_columns(relation: Oid, given: Vec<Option<String>>, parameter: &str) -> Vec<String> {
    let given: Vec<_> = given.into_iter().map(|name| required(name, parameter)).collect();
    change!(
        "WITH named AS MATERIALIZED (SELECT ship.column_named($1, given) AS name FROM unnest($2) given)
         SELECT to_json(attname) FROM pg_attribute WHERE attrelid = $1 AND attname IN (TABLE named) ORDER BY attnum",
        relation,
        given
    )
}
