//! `ship.migrate` and its inverse.

use std::collections::BTreeMap;

use pgrx::{PgSqlErrorCode, pg_extern};
use serde_json::json;
use shiprel::manifest::contract::Contract;

use super::arguments::{check_owner, owned_function, required};
use super::functions::{declare, undeclare};
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::mutation::patch;
use crate::compile::mutation::plan::PATCH_PREFIX;
use crate::compile::mutation::proved::Proved;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::select::select;

#[pg_extern(sql = false)]
fn migrate(function: Option<&str>, contracts: Option<Vec<Option<String>>>, mutation: Option<&str>) {
    let (mutation, to) = or_raise(target(required(mutation, "mutation").trim()));
    let mut from = hashes(required(contracts, "contracts"), "contracts");
    from.retain(|contract, _| !to.values().any(|present| present == contract));
    if from.is_empty() {
        let message = format!("contracts lists no hash that \"{mutation}\" does not have now");
        Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message)
            .hint("Change the mutation first, then declare the migration with the hash that it had before.")
            .raise();
    }
    declare(Purpose::Migrate, function, json!({ "from": from, "mutation": mutation, "to": to }), |declaration| {
        let taken: Vec<(String, String, String)> = select!(
            "SELECT json_build_array(name, contract, quote_literal(function::regprocedure))
             FROM ship.declared_functions, jsonb_object_keys(options -> 'from') contract
             WHERE purpose = 'migrate' AND name <> $1 AND contract = ANY ($2)",
            declaration.name.as_str(),
            from.keys().cloned().collect::<Vec<_>>()
        );
        let Some((other, contract, literal)) = taken.first() else { return Ok(()) };
        let message = format!("contract {contract} is already migrated by \"{other}\"");
        Err(Problem::new(PgSqlErrorCode::ERRCODE_DUPLICATE_OBJECT, message)
            .hint(format!("Leave it out, since migrations chain, or run SELECT ship.drop_migrate({literal}).")))
    });
}

#[pg_extern(sql = false)]
fn drop_migrate(function: Option<&str>) {
    undeclare(Purpose::Migrate, function);
}

/// Reads pasted contract hashes. Each comes without its kind, and then as it was given.
pub fn hashes(given: Vec<Option<String>>, argument: &str) -> BTreeMap<String, String> {
    let given: Vec<_> = given.into_iter().map(|text| required(text, argument)).collect();
    let read = |text: &str| {
        let Some(contract) = Contract::without_kind(text) else {
            let message = format!("\"{text}\" in {argument} is not a contract hash");
            Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message)
                .hint("Copy it from ship.mutations, ship sync report or ship sync diff.")
                .raise();
        };
        (contract, text.to_owned())
    };
    given.iter().flat_map(|text| text.split(',')).map(str::trim).map(read).collect()
}

/// The name that clients call the mutation by, and its present contract, by column for a derived update.
fn target(name: &str) -> Outcome<(String, BTreeMap<String, String>)> {
    let catalog = Catalog::default();
    if name.starts_with(PATCH_PREFIX) {
        let table = patch::table_of(&catalog, name)?;
        check_owner("table", &table.name, table.owner.0)?;
        return Ok((name.to_owned(), patch::contracts(&catalog, &table)?));
    }
    let declaration = Declaration::find(Purpose::Mutation, &owned_function(Some(name))?.name)?;
    check_owner("function", &declaration.name, catalog.function(declaration.function.0).owner.0)?;
    let contract = Proved::of(&catalog, &declaration)?.verified()?.terms().contract;
    Ok((declaration.name, [(String::new(), contract)].into()))
}
