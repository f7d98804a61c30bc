//! `ship.sync` and its inverse.

use std::rc::Rc;

use pgrx::pg_sys::Oid;
use pgrx::{PgSqlErrorCode, pg_extern};

use super::arguments::{Names, look_up, named_columns, owned_table, required};
use super::declaring::exclusively;
use super::review::links;
use super::review::scope::Review;
use crate::catalog::roles::readers;
use crate::catalog::table::Table;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::select::{change, holds, perform, select};
use crate::pg::session::current_role;
use crate::{hooks, log};

#[pg_extern(sql = false)]
#[allow(clippy::too_many_arguments, reason = "these are the named parameters of the SQL function")]
fn sync(
    table: Option<Oid>,
    members: Option<&str>,
    via: Option<&str>,
    owner: Option<&str>,
    token: Option<&str>,
    public: Option<bool>,
    columns: Names,
    writable: Names,
    server_fills: Names,
    soft_delete: Option<&str>,
) {
    let table = or_raise(owned_table(required(table, "table")));
    let refusal = |problem: Problem| problem.within(format!("table \"{}\" cannot sync", table.name));
    or_raise(table.check_capturable().map_err(refusal));
    let members = members.map(|members| or_raise(members_list(members)));
    let (list, list_column) = members.map(|(list, column)| (list.oid.0, column)).unzip();
    let (relation, public) = (table.oid.0, public.unwrap_or(false));
    exclusively(|| {
        let changed = oids(change!(
            "SELECT to_json(ship.set_shorthands($1, $2, $3, $4, $5, $6, $7)::oid)",
            relation,
            list,
            list_column,
            via,
            owner,
            token,
            public
        ));
        grant_schemas(relation)?;
        let named = |given: Names, parameter| given.map(|given| named_columns(relation, given, parameter));
        let (columns, writable) = (named(columns, "columns"), named(writable, "writable").unwrap_or_default());
        let listed = [columns.clone().unwrap_or_default(), writable.clone()].concat();
        perform!(
            "INSERT INTO ship.synced (relation, columns, writable, server_fills, soft_delete, format)
             VALUES ($1, $2, $3, $4, CASE WHEN $5 IS NOT NULL THEN ship.column_named($1, $5) END, 2)
             ON CONFLICT (relation) DO UPDATE SET (columns, writable, server_fills, soft_delete)
               = (excluded.columns, excluded.writable, excluded.server_fills, excluded.soft_delete)",
            relation,
            columns.unwrap_or_else(|| selectable_columns(relation)),
            writable,
            named(server_fills, "server_fills"),
            soft_delete
        );
        links::check_listed(relation, listed).map_err(refusal)?;
        Review::of(changed).with_table(relation).run()?;
        log::redeclared();
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn unsync(table: Option<Oid>) {
    let table = or_raise(owned_table(required(table, "table")));
    let relation = table.oid.0;
    exclusively(|| {
        hooks::features().try_for_each(|feature| feature.check_unsync(&table))?;
        if !holds(change!("DELETE FROM ship.synced WHERE relation = $1 RETURNING to_json(true)", relation)) {
            pgrx::notice!("table \"{}\" does not sync, skipping", table.name);
            return Ok(());
        }
        let in_use = |user: &str| {
            let message = format!("cannot unsync table \"{}\" because {user} depends on it", table.name);
            Problem::new(PgSqlErrorCode::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST, message)
                .hint("Undo that declaration first, with ship.unsync, ship.drop_live or ship.drop_mutation.")
        };
        let users: Vec<String> = select!(
            "SELECT to_json(format('table %s', relation)) FROM ship.shorthands
             WHERE (other, kind) = ($1, 'via') AND EXISTS (SELECT FROM ship.shorthands WHERE relation = $1)
             UNION ALL
             SELECT to_json(format('function \"%s\"', name)) FROM ship.dependencies JOIN ship.bindings USING (purpose)
             WHERE function = subject AND object = $1 AND is_target",
            relation
        );
        if let Some(user) = users.first() {
            return Err(in_use(user));
        }
        Review::of(oids(change!("SELECT to_json(ship.clear_shorthands($1)::oid)", relation))).run()?;
        log::redeclared();
        Ok(())
    });
}

/// The table and the column of `[schema.]table.column`.
fn members_list(members: &str) -> Outcome<(Rc<Table>, String)> {
    let mut parts: Vec<(String, String)> =
        select!("SELECT json_build_array(part, quote_ident(part)) FROM unnest(parse_ident($1)) part", members);
    let Some((column, _)) = parts.pop().filter(|_| !parts.is_empty()) else {
        let message = format!("members must name a table and a column, and \"{members}\" does not");
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message)
            .hint("Write it as members => 'crew_members.user_id'."));
    };
    let quoted: Vec<_> = parts.into_iter().map(|(_, quoted)| quoted).collect();
    let list = owned_table(look_up(&quoted.join("."), "regclass"))?;
    list.check_capturable()?;
    Ok((list, column))
}

/// Lets `ship_user` name the tables of a shorthand, where the caller could grant that too.
fn grant_schemas(relation: Oid) -> Outcome<()> {
    let refused: Vec<String> = change!("SELECT to_json(ship.open_schemas($1, $2)::text)", relation, current_role());
    let Some(schema) = refused.first() else { return Ok(()) };
    Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, format!("ship_user may not use schema {schema}"))
        .hint(format!("Have its owner run GRANT USAGE ON SCHEMA {schema} TO ship_user.")))
}

/// Those that `ship_user` may select, or else those that every other reader may.
fn selectable_columns(relation: Oid) -> Vec<String> {
    let mut readers = readers(relation);
    readers.retain(|reader| reader.may_select);
    if readers.iter().any(|reader| reader.is_default) {
        readers.retain(|reader| reader.is_default);
    }
    select!(
        "SELECT to_json(attname) FROM pg_attribute
         WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
           AND NOT EXISTS (SELECT FROM unnest($2) role WHERE NOT has_column_privilege(role, $1, attnum, 'SELECT'))
         ORDER BY attnum",
        relation,
        readers.iter().map(|reader| reader.role.0).collect::<Vec<_>>()
    )
}
