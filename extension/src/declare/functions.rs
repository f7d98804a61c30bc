//! What declaring a function takes, whatever it is for.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use pgrx::spi::quote_literal;
use shiprel::Value;

use super::arguments::owned_function;
use super::declaring::exclusively;
use super::review::review_function;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::log;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::select::{change, holds, perform, select};
use crate::pg::statement::Statement;

/// Stores and checks a declaration. `advise` then gets to warn about it.
pub fn declare(
    purpose: Purpose,
    function: Option<&str>,
    options: serde_json::Value,
    advise: impl FnOnce(&Declaration) -> Outcome<()>,
) {
    let function = or_raise(owned_function(function));
    let (name, oid, search_path) = (function.name.as_str(), function.oid.0, callers_search_path());
    exclusively(|| {
        // This waits for a transaction that is taking the name.
        perform!(
            "INSERT INTO ship.functions SELECT $1, proname, nspname, ship.type_list(proargtypes), '{}', '{}'
             FROM pg_proc JOIN pg_namespace space ON space.oid = pronamespace WHERE pg_proc.oid = $2
             ON CONFLICT (purpose, name) DO UPDATE SET name = excluded.name",
            purpose.key(),
            oid
        );
        check_name_is_free(purpose, name, oid)?;
        perform!(
            "UPDATE ship.functions SET (schema, arguments, search_path, options)
               = (nspname, ship.type_list(proargtypes), $3, $4::jsonb)
             FROM pg_proc JOIN pg_namespace space ON space.oid = pronamespace
             WHERE pg_proc.oid = $2 AND (purpose, name) = ($1, proname::text COLLATE \"default\")",
            purpose.key(),
            oid,
            search_path,
            options.to_string()
        );
        perform!(
            "INSERT INTO ship.bindings VALUES ($1, $2, $3) ON CONFLICT (purpose, name) DO UPDATE SET function = $3",
            purpose.key(),
            name,
            oid
        );
        review_function(purpose, oid)?;
        advise(&Declaration::find(purpose, name)?)?;
        log::redeclared();
        Ok(())
    });
}

pub fn undeclare(purpose: Purpose, function: Option<&str>) {
    let function = or_raise(owned_function(function));
    exclusively(|| {
        let was_declared = holds(change!(
            "DELETE FROM ship.functions USING ship.bindings
             WHERE (bindings.purpose, function) = ($1, $2) AND (functions.purpose, functions.name) = ($1, bindings.name)
             RETURNING to_json(true)",
            purpose.key(),
            function.oid.0
        ));
        if was_declared {
            review_function(purpose, function.oid.0)?;
            log::redeclared();
        } else {
            pgrx::notice!("function \"{}\" is not a {}, skipping", function.name, purpose.noun());
        }
        Ok(())
    });
}

fn check_name_is_free(purpose: Purpose, name: &str, function: Oid) -> Outcome<()> {
    let others: Vec<String> = select!(
        "SELECT to_json(function::regprocedure::text) FROM ship.declared_functions
         WHERE (purpose, name) = ($1, $2) AND function <> $3",
        purpose.key(),
        name,
        function
    );
    let Some(other) = others.first() else { return Ok(()) };
    Err(Problem::new(PgSqlErrorCode::ERRCODE_DUPLICATE_OBJECT, format!("{} \"{name}\" already exists", purpose.noun()))
        .detail(format!("Clients call a function by its name alone, and {other} has this one."))
        .hint(format!("Rename one of them, or run SELECT ship.drop_{}({}).", purpose.key(), quote_literal(other))))
}

fn callers_search_path() -> Vec<String> {
    let sql = "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))::pg_catalog.text";
    let schemas = Statement::new(sql, Vec::new()).read(&[]);
    let name = |value| if let Value::Text(name) = value { Some(name.into_string()) } else { None };
    schemas.concat().into_iter().filter_map(name).collect()
}
