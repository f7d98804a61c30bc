//! Reads declarations and Postgres's analysed trees, and produces plans.
//!
//! Nothing here writes, and nothing compiled is stored: a plan always comes from the live catalog.

pub mod access;
pub mod analyzer;
#[cfg(any(test, feature = "pg_test"))]
mod cases;
pub mod catalog;
mod fit;
mod invariants;
pub mod live;
pub mod mutation;
mod ops;
pub mod problem;
mod query;
mod scalar;
pub mod select;
pub mod signature;
pub mod table;
mod tree;
mod types;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::Expr;
use shiprel::access::Access;
use shiprel::fact::{RelationId, ShapeId};

use self::catalog::{Catalog, Table};
use self::live::Live;
use self::mutation::Proved;
use self::problem::{Outcome, Problem, or_raise};
use self::select::select;
use self::signature::{Declaration, Purpose};
use self::table::Needs;
use crate::pg::session::current_role;
use crate::plan::{LiveQuery, Mutation, Shape};

/// What is captured from this table or partition, if anything.
pub fn shape(relation: Oid) -> Option<Shape> {
    let mut found: Vec<(ShapeId, Vec<String>, usize)> = select!(
        "SELECT json_build_array(id, columns, synced) FROM ship.captures JOIN ship.shapes ON id = shape
         WHERE relation = coalesce(pg_partition_root($1), $1)",
        relation
    );
    found.pop().map(|(id, columns, synced)| Shape { id, columns, synced })
}

/// Raises an error if there is no such live query, or `role` cannot safely run it.
pub fn live_query(name: &str, role: Oid) -> LiveQuery {
    or_raise(Declaration::callable(Purpose::Live, name, role).and_then(|declaration| plan_query(&declaration, role)))
}

/// Raises an error if there is no such mutation, the current role may not call it, or its declared
/// kind is no longer true.
pub fn mutation(name: &str) -> Mutation {
    let catalog = Catalog::locking();
    let declaration = or_raise(Declaration::callable(Purpose::Mutation, name, current_role()));
    let (parameters, steps) = or_raise(Proved::of(&catalog, &declaration).and_then(Proved::verified)).into_steps();
    Mutation { parameters, steps, relations: catalog.relations() }
}

fn plan_query(declaration: &Declaration, role: Oid) -> Outcome<LiveQuery> {
    let catalog = Catalog::locking();
    let live = Live::of(&catalog, declaration)?;
    let table = &*live.table;
    check_privileges(declaration, table, role)?;
    let access = access::compile(&catalog, table, role)?;

    let mut needs = Needs::new();
    table::add_needs(&mut needs, table, &access);
    let mut watched = FxHashMap::default();
    for (relation, columns) in needs {
        let found = shape(relation.into()).filter(|shape| columns.iter().all(|name| shape.columns.contains(name)));
        watched.insert(RelationId(relation), found.ok_or_else(|| uncaptured(table, &catalog.table(relation.into())))?);
    }
    Ok(LiveQuery {
        sql: live.sql(index_conditions(table, &live.query.predicate, &access))?,
        shape: watched[&RelationId(table.oid.0.into())].clone(),
        key: table.key.clone(),
        parameters: live.parameters,
        predicate: live.query.predicate,
        access,
        watched,
        relations: catalog.relations(),
    })
}

/// Deltas do not pass through Postgres's own check of these.
fn check_privileges(declaration: &Declaration, table: &Table, role: Oid) -> Outcome<()> {
    let denied: Vec<String> = select!(
        "SELECT to_json(format('column \"%s\" of table \"%s\"', name, relname))
         FROM ship.synced JOIN pg_class ON oid = relation, unnest(columns) name
         WHERE relation = $2
           AND NOT (has_column_privilege($1, $2, name, 'SELECT') AND has_schema_privilege($1, relnamespace, 'USAGE'))",
        role,
        table.oid.0
    );
    let Some(object) = denied.first() else { return Ok(()) };
    let message = format!("permission denied for live query \"{}\"", declaration.name);
    Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message)
        .detail(format!("Role \"{}\" may not select {object}.", access::role_name(role)))
        .hint("Grant it to the role, or leave a column out with ship.sync(columns => ...)."))
}

fn uncaptured(table: &Table, read: &Table) -> Problem {
    let message = format!("the policies of table \"{}\" read more of \"{}\" than is captured", table.name, read.name);
    Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message)
        .hint(format!("Grant SELECT on {} to the role itself, then run ship.sync for it again.", table.sql))
}

/// Repeats the rule's topic in a form that an index serves. Postgres tests an `EXISTS` or an `IN`
/// in a policy row by row, so a query with no topic of its own would read every tenant's rows.
fn index_conditions(table: &Table, predicate: &Expr, access: &Access) -> Vec<String> {
    let terms = if let Expr::And(terms) = &access.rule { &terms[..] } else { std::slice::from_ref(&access.rule) };
    let condition = |term: &Expr| {
        let Expr::AnyOf(needle, set) = term else { return None };
        let (Expr::Column(name), Expr::Set(set)) = (&**needle, &**set) else { return None };
        let set = &access.sets[*set];
        let is_useful = !set.watches.is_empty() && table.syncs(name) && !predicate.columns().contains(&name.as_str());
        let column = table.columns.iter().find(|column| column.name == *name).filter(|_| is_useful)?;
        Some(format!("ship_row.{} IN ({})", column.sql, set.sql))
    };
    terms.iter().filter_map(condition).collect()
}
