//! `ship.template`, its inverse and its view.

use pgrx::pg_sys::Oid;
use pgrx::spi::quote_literal;
use pgrx::{JsonB, PgLogLevel, PgSqlErrorCode, pg_extern};
use serde_json::json;
use shiprel::value::Type;

use super::client;
use super::plan::{Fill, Step};
use crate::catalog::Catalog;
use crate::catalog::pattern::{Kind, Pattern};
use crate::declare::arguments::{Names, named_columns, owned_table, required};
use crate::declare::declaring::ensure_armed;
use crate::features::patterns::script::{beside, run};
use crate::features::patterns::{check_name, forget, record};
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, or_raise, unsupported};
use crate::pg::select::{holds, select};
use crate::pg::session::current_role;

#[pg_extern(sql = false)]
fn template(
    name: Option<&str>,
    table: Option<Oid>,
    given: Names,
    leave_out: Option<Vec<Option<Oid>>>,
    offline: Option<&str>,
) {
    let (name, table) = (required(name, "name"), or_raise(owned_table(required(table, "table"))));
    if let Some(word) = offline.filter(|word| !word.eq_ignore_ascii_case("unavailable")) {
        Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, format!("offline cannot be \"{word}\""))
            .hint("Use 'unavailable', or leave it out.")
            .raise();
    }
    let pattern = Pattern {
        given: named_columns(table.oid.0, given.unwrap_or_default(), "given"),
        left_out: leave_out.into_iter().flatten().map(|table| Id(required(table, "leave_out"))).collect(),
        ..Pattern::new(Kind::Template, name.to_owned(), table.oid)
    };
    let refusal =
        |problem: Problem| problem.within(format!("table \"{}\" cannot have template \"{name}\"", table.name));
    or_raise(declare(&pattern, offline.is_none()).map_err(refusal));
}

#[pg_extern(sql = false)]
fn drop_template(name: Option<&str>) {
    let name = required(name, "name");
    match Pattern::named(Kind::Template, name) {
        Some(pattern) => drop(or_raise(forget(&pattern))),
        None => pgrx::notice!("template \"{name}\" does not exist, skipping"),
    }
}

/// The rest of a row of `ship.templates`, or null if the caller may not see it.
#[pg_extern(sql = false)]
fn template_plan(name: &str) -> Option<JsonB> {
    let (catalog, pattern) = (Catalog::default(), Pattern::named(Kind::Template, name)?);
    let owner = catalog.table(pattern.relation.0).owner.0;
    holds(select!("SELECT to_json(ship.may_inspect(pg_get_userbyid($1), $2))", current_role(), owner)).then_some(())?;
    let steps = client::steps(&catalog, &pattern);
    let tables: Vec<_> = steps.iter().flatten().map(|step| step.table.sql.clone()).collect();
    let reason = steps.and_then(|steps| client::expansion(&catalog, &pattern, &steps)).err();
    Some(JsonB(json!({ "tables": tables, "reason": reason.map(|problem| problem.sentences()) })))
}

fn declare(pattern: &Pattern, is_for_clients: bool) -> Outcome<()> {
    check_name(&pattern.name)?;
    ensure_armed();
    if let Some(earlier) = Pattern::named(Kind::Template, &pattern.name) {
        forget(&earlier)?;
    }
    let catalog = Catalog::default();
    let steps = client::steps(&catalog, pattern)?;
    let create = |name: &str, definition: &str, options: &str| {
        let function = beside(&steps[0].table, name);
        run(&format!("CREATE FUNCTION {function} {definition}"));
        run(&format!("SELECT ship.mutation({}{options})", quote_literal(function)));
    };
    create(&pattern.name, &fork_function(&catalog, pattern, &steps[0])?, ", kind => 'server'");
    match client::rows_function(&catalog, &steps) {
        _ if !is_for_clients => {}
        Ok(definition) => create(&pattern.rows_mutation(), &definition, ""),
        Err(reason) => {
            let message = format!("template \"{}\" expands only on the server, so not offline", pattern.name);
            Problem::new(PgSqlErrorCode::ERRCODE_SUCCESSFUL_COMPLETION, message)
                .detail(reason.sentences())
                .hint("If that is meant, declare it with offline => 'unavailable'.")
                .report(PgLogLevel::NOTICE);
        }
    }
    record(pattern);
    Ok(())
}

/// The parameters and body of the `server` mutation.
fn fork_function(catalog: &Catalog, pattern: &Pattern, root: &Step) -> Outcome<String> {
    let table = &root.table;
    let key = match &table.key[..] {
        [key] if root.columns[root.place(key)].fill == Fill::Fresh => key,
        _ => unsupported!("its key is not a uuid that a client can make"; "Call ship.fork in a server mutation."),
    };
    if pattern.given.contains(key) {
        unsupported!("given names key column \"{key}\""; "Leave it out. Each call has the argument id for it.");
    }
    let described = |name: &String| catalog.column(table.named(name));
    let must_be_given = |name: &&String| !pattern.given.contains(name) && described(name).ty != Type::Uuid;
    if let Some(name) = root.copied_uniques().find(must_be_given) {
        unsupported!("column \"{name}\" is unique, so no copy can have the source's value"; "List it in given.");
    }
    let mut given: Vec<_> = pattern.given.iter().map(|name| (described(name).nullable, root.place(name))).collect();
    given.sort();
    let (mut parameters, mut values) = (String::new(), String::new());
    for (number, (is_nullable, place)) in (3..).zip(given) {
        let (column, default) = (&root.columns[place], if is_nullable { " DEFAULT NULL" } else { "" });
        parameters += &format!(", {} {}{default}", root.sql(place), column.type_sql);
        values += &format!(" || jsonb_build_object({}, ${number})", quote_literal(&column.name));
    }
    let regclass = |table: &Id| format!("{}::regclass", quote_literal(&catalog.table(table.0).sql));
    Ok(format!(
        "(source uuid, id uuid{parameters}) RETURNS uuid
         RETURN ship.fork({}, $1, jsonb_build_object({}, $2){values}, ARRAY[{}]::regclass[])",
        regclass(&table.oid),
        quote_literal(key),
        pattern.left_out.iter().map(regclass).collect::<Vec<_>>().join(", ")
    ))
}
