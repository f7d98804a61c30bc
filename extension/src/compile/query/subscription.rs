//! A live query, or one step of its includes, as a plan for one role.

use std::collections::BTreeSet;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::Expr;
use shiprel::access::Access;
use shiprel::log::fact::RelationId;

use super::live::Live;
use super::plan::LiveQuery;
use crate::catalog::declaration::Declaration;
use crate::catalog::shape::Shape;
use crate::catalog::table::{Attribute, Table};
use crate::catalog::{Catalog, roles};
use crate::compile::access::descent::lineage;
use crate::compile::access::include::{self, Sources};
use crate::compile::access::lookup::{array_type, in_arrays, listings};
use crate::compile::table::{self, Needs};
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{holds, select};

pub fn plan(declaration: &Declaration, include: Option<&str>, role: Oid) -> Outcome<LiveQuery> {
    let catalog = Catalog::locking();
    let live = Live::of(&catalog, declaration)?;
    let find = |path: &str| {
        let message = format!("live query \"{}\" does not include \"{path}\"", declaration.name);
        let step = live.query.includes.iter().position(|step| step.path == path);
        step.ok_or_else(|| Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message))
    };
    let step = include.map(find).transpose()?;
    let unlinked = step.map_or(&live.own, |step| &live.included[step]);
    let table = &*unlinked.table;
    check_privileges(declaration, table, role)?;
    let sources = Sources {
        own: &live.own,
        includes: &live.query.includes,
        included: &live.included,
        parameters: live.parameters.len(),
    };
    let (mut source, access) = include::source(&catalog, &sources, step, role)?;

    let mut needs = Needs::new();
    table::add_needs(&mut needs, table, &access);
    let mut watched = FxHashMap::default();
    for (relation, columns) in needs {
        let found = Shape::of(relation.into()).filter(|shape| columns.iter().all(|name| shape.columns.contains(name)));
        watched.insert(RelationId(relation), found.ok_or_else(|| uncaptured(table, &catalog.table(relation.into())))?);
    }
    let topics = indexed_topics(table, &source.predicate, &access).filter(|_| step.is_none()).unwrap_or_default();
    let key: Vec<_> = table.key.iter().map(|name| table.named(name)).collect();
    let room_sql = live.room.as_ref().filter(|_| step.is_none()).map(|_| format!("{} LIMIT 2", source.select(&key)));
    let columns: Vec<_> = topics.iter().map(|(column, _)| *column).collect();
    source.conditions.extend((!columns.is_empty()).then(|| in_arrays(&columns, live.parameters.len() + 1)));
    let shape = watched[&RelationId(table.oid.0.into())].clone();
    let lineage = match room_sql {
        Some(_) => None,
        None => lineage(&catalog, unlinked, live.parameters.len(), &source.predicate, &access, &shape),
    };
    Ok(LiveQuery {
        lineage,
        sql: source.select(&table.synced_columns()?),
        room_sql,
        indexed_topics: topics.iter().map(|(column, array)| (column.name.clone(), *array)).collect(),
        shape,
        key: table.key.clone(),
        parameters: live.parameters,
        predicate: source.predicate,
        access,
        watched,
        relations: catalog.relations(),
    })
}

/// Deltas do not pass through Postgres's own check of these.
fn check_privileges(declaration: &Declaration, table: &Table, role: Oid) -> Outcome<()> {
    // A grant to PUBLIC and a policy for PUBLIC were not written with anonymous visitors in mind.
    let is_closed_to_guest = holds(select!(
        "SELECT to_json($1 = 'ship_guest'::regrole AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = $2 AND $1 = ANY (polroles)))",
        role,
        table.oid.0
    ));
    if is_closed_to_guest {
        let message = format!("live query \"{}\" is not open to share links", declaration.name);
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message));
    }
    let denied: Vec<String> = select!(
        "SELECT to_json(format('column \"%s\" of table \"%s\"', name, relname))
         FROM (
           SELECT relation, unnest(columns) FROM ship.synced WHERE relation = $2
           UNION ALL SELECT holder, text_column FROM ship.sidecars WHERE sidecar = $2
         ) read (relation, name) JOIN pg_class ON oid = relation
         WHERE NOT (has_column_privilege($1, oid, name, 'SELECT') AND has_schema_privilege($1, relnamespace, 'USAGE'))",
        role,
        table.oid.0
    );
    let Some(object) = denied.first() else { return Ok(()) };
    // A client is told only the message, and whoever reads it there can fix this.
    let (name, role) = (&declaration.name, roles::role_name(role));
    let message = format!(
        "permission denied for live query \"{name}\": role \"{role}\" may not select {object}. \
         Grant it, or for a table with a shorthand grant the role ship_user"
    );
    Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message))
}

fn uncaptured(table: &Table, read: &Table) -> Problem {
    let message = format!("the policies of table \"{}\" read more of \"{}\" than is captured", table.name, read.name);
    Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message)
        .hint(format!("Grant SELECT on {} to the role itself, then run ship.sync for it again.", table.sql))
}

/// Columns whose readable values the sets list, each with the type of an array of them. A query with no
/// topic of its own would read every tenant's rows unless it is told these values.
fn indexed_topics<'a>(table: &'a Table, predicate: &Expr, access: &Access) -> Option<Vec<(&'a Attribute, Oid)>> {
    let leading = table.leading_columns();
    let is_useful = |name: &str| {
        let is_indexed = leading.iter().any(|first| first == name) && array_type(table.named(name)).is_some();
        is_indexed && table.syncs(name) && !predicate.columns().contains(&name)
    };
    let names: BTreeSet<_> = listings(&access.rule, &is_useful)?.into_iter().map(|(name, _)| name).collect();
    names.into_iter().map(|name| table.named(name)).map(|column| Some((column, array_type(column)?))).collect()
}
