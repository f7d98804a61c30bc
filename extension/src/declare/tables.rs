//! `ship.sync` and its inverse.

mod links;

use std::rc::Rc;

use pgrx::pg_sys::Oid;
use pgrx::{PgSqlErrorCode, pg_extern};

use super::mutations::{follow_dropped_indexes, vouch};
use super::review::Review;
use super::{check_owner, exclusively, look_up, required};
use crate::cache;
use crate::compile::catalog::{Catalog, Table};
use crate::compile::problem::{Outcome, Problem, or_raise};
use crate::compile::select::{change, holds, oids, perform, select};
use crate::compile::table::readers;
use crate::pg::session::current_role;

/// A list of columns, as people type them.
pub type Names = Option<Vec<Option<String>>>;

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
        cache::redeclared();
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn unsync(table: Option<Oid>) {
    let table = or_raise(owned_table(required(table, "table")));
    let relation = table.oid.0;
    exclusively(|| {
        super::retention::check_unsyncable(&table)?;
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
        cache::redeclared();
        Ok(())
    });
}

/// Checks all that depends on a table, one of whose declarations has changed.
pub fn review(relation: Oid) -> Outcome<()> {
    Review::of(vec![relation]).run()?;
    cache::redeclared();
    Ok(())
}

/// The first step of a table's review: follows what has changed in its links and its triggers.
pub fn follow(catalog: &Catalog, relation: Oid) {
    links::follow(relation);
    vouch::follow(catalog, relation);
    follow_dropped_indexes(relation);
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

/// Lets `ship_user` name the tables of a shorthand, where the caller could grant that himself.
fn grant_schemas(relation: Oid) -> Outcome<()> {
    let refused: Vec<String> = change!("SELECT to_json(ship.open_schemas($1, $2)::text)", relation, current_role());
    let Some(schema) = refused.first() else { return Ok(()) };
    Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, format!("ship_user may not use schema {schema}"))
        .hint(format!("Have its owner run GRANT USAGE ON SCHEMA {schema} TO ship_user.")))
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
