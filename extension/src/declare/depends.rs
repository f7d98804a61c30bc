//! `ship.depends`, and the view of what each table's access depends on.

use std::collections::BTreeSet;

use pgrx::pg_sys::Oid;
use pgrx::{JsonB, PgSqlErrorCode, pg_extern};
use serde_json::json;

use super::arguments::{owned_function, required};
use super::declaring::exclusively;
use super::review::scope::Review;
use crate::catalog::Catalog;
use crate::catalog::roles::{readers, role_name};
use crate::compile::access;
use crate::log;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::select::{change, holds, perform, select};
use crate::pg::session::current_role;

#[pg_extern(sql = false)]
fn depends(function: Option<&str>, tables: Option<Vec<Option<Oid>>>) {
    let function = or_raise(owned_function(function));
    let tables: Vec<_> = required(tables, "tables").into_iter().map(|table| required(table, "tables")).collect();
    exclusively(|| {
        tables.iter().try_for_each(|table| check_listed(*table))?;
        perform!(
            "INSERT INTO ship.reads SELECT nspname, proname, ship.type_list(proargtypes), $2::regclass[]::text[]
             FROM pg_proc JOIN pg_namespace space ON space.oid = pronamespace WHERE pg_proc.oid = $1
             ON CONFLICT (name, schema, arguments) DO UPDATE SET tables = excluded.tables",
            function.oid.0,
            tables
        );
        review(function.oid.0)
    });
}

#[pg_extern(sql = false)]
fn drop_depends(function: Option<&str>) {
    let function = or_raise(owned_function(function));
    exclusively(|| {
        let was_declared = holds(change!(
            "DELETE FROM ship.reads USING pg_proc JOIN pg_namespace space ON space.oid = pronamespace
             WHERE pg_proc.oid = $1 AND (name, schema, arguments) = (proname, nspname, ship.type_list(proargtypes))
             RETURNING to_json(true)",
            function.oid.0
        ));
        if !was_declared {
            pgrx::notice!("function \"{}\" has no declared dependencies, skipping", function.name);
            return Ok(());
        }
        review(function.oid.0)
    });
}

fn check_listed(table: Oid) -> Outcome<()> {
    if !holds(select!("SELECT to_json(has_any_column_privilege($1, $2, 'SELECT'))", current_role(), table)) {
        let name: Vec<String> = select!("SELECT to_json($1::regclass::text)", table);
        let message = format!("permission denied for table {}", name.concat());
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message));
    }
    let table = Catalog::default().table(table);
    if table.kind == 'v' { Ok(()) } else { table.check_capturable() }
}

/// A function with no parameters and no result may derive the settings that any policy reads.
fn review(function: Oid) -> Outcome<()> {
    let mut objects = oids(select!(
        "SELECT to_json(relation::oid) FROM ship.synced, pg_proc WHERE oid = $1 AND (pronargs, prorettype) = (0, 'void'::regtype)",
        function
    ));
    objects.push(function);
    Review::of(objects).run()?;
    log::redeclared();
    Ok(())
}

/// Null if the caller may not see the table's declaration.
#[pg_extern(sql = false)]
fn routing(relation: Oid) -> Option<JsonB> {
    let may_see = holds(select!(
        "SELECT to_json(ship.may_inspect(pg_get_userbyid($1), relowner))
         FROM ship.synced JOIN pg_class ON oid = relation WHERE relation = $2",
        current_role(),
        relation
    ));
    let catalog = Catalog::default();
    let route = |role: Oid| {
        let access = access::compile(&catalog, &catalog.table(relation), role).ok()?;
        let read: BTreeSet<_> =
            access.watches().map(|watch| catalog.table(watch.relation.0.into()).sql.clone()).collect();
        let routing = if access.postgres_checks.is_empty() { "sets" } else { "asking" };
        Some(json!({ "role": role_name(role), "routing": routing, "topic": access.topic(), "depends_on": read }))
    };
    let routes = || {
        readers(relation).iter().filter(|reader| reader.may_select).filter_map(|reader| route(reader.role.0)).collect()
    };
    may_see.then(|| JsonB(routes()))
}
