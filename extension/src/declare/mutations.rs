//! `ship.mutation`, its inverse and its view.

use pgrx::pg_sys::Oid;
use pgrx::{JsonB, PgLogLevel, PgSqlErrorCode, pg_extern};
use serde_json::json;
use shiprel::manifest::contract::Contract;
use shiprel::manifest::{Kind, Undo};

use super::arguments::owned_function;
use super::functions::{declare, undeclare};
use super::migrations::hashes;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::mutation::patch;
use crate::compile::mutation::plan::PATCH_PREFIX;
use crate::compile::mutation::proved::Proved;
use crate::compile::table;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::select::{holds, select};
use crate::pg::session::current_role;

#[pg_extern(sql = false)]
fn mutation(
    function: Option<&str>,
    kind: Option<&str>,
    offline: Option<&str>,
    purges: Option<bool>,
    supports_queued: Option<Vec<Option<String>>>,
    undo: Option<&str>,
) {
    let invalid = |message: String, hint: &str| -> ! {
        Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message).hint(hint).raise()
    };
    let kind = kind.map(|name| {
        let hint = "Use 'accepted', 'request' or 'server', or leave it out for the strongest that is provable.";
        Kind::named(name).unwrap_or_else(|| invalid(format!("mutation kind \"{name}\" does not exist"), hint))
    });
    let queues_offline = offline.map(|name| {
        let found = [true, false].into_iter().find(|queues| offline_name(*queues).eq_ignore_ascii_case(name));
        let hint = "Use 'unavailable' or 'queues', or leave it out for what the kind allows.";
        found.unwrap_or_else(|| invalid(format!("offline behaviour \"{name}\" does not exist"), hint))
    });
    let supports: Vec<_> = hashes(supports_queued.unwrap_or_default(), "supports_queued").into_keys().collect();
    let is_named = |policy: Undo| undo.is_some_and(|name| name.trim().eq_ignore_ascii_case(policy.name()));
    let is_undo_derived = (is_named(Undo::Derived) || is_named(Undo::None)).then(|| is_named(Undo::Derived));
    let undo_by =
        undo.filter(|_| is_undo_derived.is_none()).map(|name| or_raise(owned_function(Some(name))).name.clone());
    let options = json!({
        "is_undo_derived": is_undo_derived, "undo_by": undo_by,
        "kind": kind.map(Kind::name), "queues_offline": queues_offline, "purges": purges, "supports_queued": supports,
    });
    declare(Purpose::Mutation, function, options, |declaration| advise(declaration, kind));
}

#[pg_extern(sql = false)]
fn drop_mutation(function: Option<&str>) {
    undeclare(Purpose::Mutation, function);
    let orphans: Vec<(String, String)> = select!(
        "SELECT json_build_array(name, options ->> 'undo_by') FROM ship.functions first
         WHERE purpose = 'mutation' AND options ->> 'undo_by' = $1 AND NOT EXISTS (
           SELECT FROM ship.functions WHERE (purpose, name) = ('mutation', $1))",
        or_raise(owned_function(function)).name.as_str()
    );
    if let Some((name, other)) = orphans.first() {
        let message = format!("cannot drop mutation \"{other}\" because it undoes mutation \"{name}\"");
        Problem::new(PgSqlErrorCode::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST, message)
            .hint("Declare that one with another undo first.")
            .raise();
    }
}

fn advise(declaration: &Declaration, declared: Option<Kind>) -> Outcome<()> {
    let proved = || Proved::of(&Catalog::default(), declaration);
    let name = &declaration.name;
    if declaration.option::<String>("proved").as_deref() == Some(Kind::Server.name()) {
        let message = format!("mutation \"{name}\" runs only on the server, so it is unavailable offline");
        let notice = proved()?.explain(PgSqlErrorCode::ERRCODE_SUCCESSFUL_COMPLETION, message);
        notice.also_hint("If that is meant, declare it with kind => 'server'.").report(PgLogLevel::NOTICE);
    }
    let closed: Vec<(Id, String)> = select!(
        "SELECT json_build_array(oid, relname)
         FROM ship.dependencies JOIN ship.shorthands ON relation = object JOIN pg_class ON oid = object
         WHERE (subject, purpose, kind) = ($1, 'mutation', 'members') AND is_target AND NOT EXISTS (
           SELECT FROM pg_policy WHERE polrelid = object AND polcmd IN ('a', '*') AND polname <> 'ship_members')",
        declaration.function.0
    );
    for (_, table) in closed.iter().filter(|(table, _)| proved().is_ok_and(|proved| proved.inserts_into(table.0))) {
        Problem::new(
            PgSqlErrorCode::ERRCODE_WARNING,
            format!("mutation \"{name}\" cannot insert into table \"{table}\""),
        )
        .detail("Only its members may write a row, and a new row has none.")
        .hint("Insert the row and its first member in a SECURITY DEFINER function, declared with kind => 'server'.")
        .report(PgLogLevel::WARNING);
    }
    if let Some(declared) = declared.filter(|kind| *kind > Kind::Accepted)
        && let provable = proved()?.provable_kind()
        && provable < declared
    {
        let detail = match declared {
            Kind::Server => "The client can predict it, yet it will be unavailable offline.",
            _ => "No invariant can refuse it, yet clients will show it as pending.",
        };
        Problem::new(PgSqlErrorCode::ERRCODE_WARNING, format!("mutation \"{name}\" is declared weaker than it is"))
            .detail(detail)
            .hint(format!("Declare it with kind => '{}'.", provable.name()))
            .report(PgLogLevel::WARNING);
    }
    Ok(())
}

/// A row of `ship.mutations`, or null if the caller may not see it.
#[pg_extern(sql = false)]
fn proof(mutation: &str) -> Option<JsonB> {
    let may_inspect =
        |owner: Oid| holds(select!("SELECT to_json(ship.may_inspect(pg_get_userbyid($1), $2))", current_role(), owner));
    let catalog = Catalog::default();
    let described = if mutation.starts_with(PATCH_PREFIX) {
        let table = patch::table_of(&catalog, mutation).ok().filter(|table| may_inspect(table.owner.0))?;
        describe_patch(&catalog, table.oid.0)
    } else {
        let declaration = Declaration::find(Purpose::Mutation, mutation).ok()?;
        may_inspect(catalog.function(declaration.function.0).owner.0).then(|| describe(&catalog, &declaration))?
    };
    Some(JsonB(described.unwrap_or_else(|problem| json!({ "reasons": [problem.sentences()] }))))
}

fn describe(catalog: &Catalog, declaration: &Declaration) -> Outcome<serde_json::Value> {
    let proved = Proved::of(catalog, declaration)?;
    let mut row = json!({
        "kind": proved.kind().name(), "provable_kind": proved.provable_kind().name(), "reasons": proved.reasons(),
    });
    // A restored declaration may no longer hold, and then has no contract.
    if let Ok(mutation) = proved.verified().map(|proved| proved.manifest()) {
        row["contract_hash"] = Contract::of_mutation(&mutation).hash.into();
        row["offline"] = offline_name(mutation.queues_offline).into();
        row["undo"] = mutation.undo.name().into();
        if let Undo::Impossible(reason) = mutation.undo {
            row["undo_reason"] = reason.into();
        }
    }
    Ok(row)
}

/// The kind is that of setting every field at once.
fn describe_patch(catalog: &Catalog, relation: Oid) -> Outcome<serde_json::Value> {
    let table = catalog.table(relation);
    let patch = patch::manifest(catalog, &table)?.expect("the table was found by its writable columns");
    let kind = patch.fields.iter().map(|field| field.set).max().map(Kind::name);
    let mut reasons: Vec<_> = patch.fields.iter().flat_map(|field| &field.reasons).collect();
    reasons.sort();
    reasons.dedup();
    let described = table::manifest(catalog, &table)?;
    let hashes: Vec<_> = patch.fields.iter().map(|field| Contract::of_field(&described, &patch.name, field)).collect();
    let hash = Contract::of_fields(patch.fields.iter().zip(&hashes).map(|(field, of)| (&*field.column, &*of.hash)));
    Ok(json!({
        "kind": kind, "provable_kind": kind, "reasons": reasons, "contract_hash": hash, "offline": offline_name(true),
        "undo": Undo::Derived.name(),
    }))
}

fn offline_name(queues: bool) -> &'static str {
    if queues { "queues" } else { "unavailable" }
}
