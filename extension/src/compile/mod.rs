//! Reads declarations and Postgres's analysed trees, and produces plans.
//!
//! Nothing here writes, and nothing compiled is stored: a plan always comes from the live catalog.

pub mod access;
pub mod advice;
pub mod analyzer;
pub mod call;
mod caller;
#[cfg(any(test, feature = "pg_test"))]
mod cases;
pub mod catalog;
mod column;
mod fit;
pub mod fork;
pub mod hierarchy;
pub mod history;
mod include;
mod invariants;
pub mod keys;
pub mod live;
pub mod migration;
pub mod mutation;
mod ops;
pub mod patch;
pub mod patterns;
mod prediction;
pub mod problem;
mod query;
mod references;
pub mod relations;
mod room;
mod scalar;
pub mod select;
pub mod signature;
mod source;
mod steps;
mod subscription;
pub mod table;
pub mod template;
mod tree;
mod types;
pub mod undo;
mod upsert;

use pgrx::pg_sys::Oid;
use shiprel::log::fact::ShapeId;

use self::call::Callable;
use self::catalog::Catalog;
use self::mutation::Proved;
use self::problem::{Outcome, or_raise};
use self::select::select;
use self::signature::{Declaration, Purpose};
use crate::pg::session::current_role;
use crate::plan::{Body, Edit, Fetch, LiveQuery, Mutation, Parameter, Patchable, Shape, Terms};

/// What is captured from this table or partition, if anything.
pub fn shape(relation: Oid) -> Option<Shape> {
    let mut found: Vec<(ShapeId, Vec<String>, usize)> = select!(
        "SELECT json_build_array(id, columns, synced) FROM ship.captures JOIN ship.shapes ON id = shape
         WHERE captures.relation = coalesce(pg_partition_root($1), $1)",
        relation
    );
    found.pop().map(|(id, columns, synced)| Shape { id, columns, synced })
}

/// Raises an error if there is no such live query, or `role` cannot safely run it.
pub fn live_query(name: &str, include: Option<&str>, role: Oid) -> LiveQuery {
    or_raise(
        Declaration::callable(Purpose::Live, name, role)
            .and_then(|declaration| subscription::plan(&declaration, include, role)),
    )
}

/// Raises an error if there is no such mutation, the current role may not call it, or its declared
/// kind is no longer true.
pub fn mutation(name: &str) -> Mutation {
    let catalog = Catalog::locking();
    let declaration = or_raise(Declaration::callable(Purpose::Mutation, name, current_role()));
    let proved = or_raise(Proved::of(&catalog, &declaration).and_then(Proved::verified));
    planned(&catalog, proved.terms(), proved.into_plan(&catalog))
}

pub fn has_mutation(name: &str) -> bool {
    Declaration::find(Purpose::Mutation, name).is_ok()
}

/// What every call of the derived update `name` has in common, and the tables whose definitions say so.
pub fn patchable(name: &str) -> Outcome<(Patchable, Vec<Oid>)> {
    let catalog = Catalog::locking();
    let table = patch::table_of(&catalog, name)?;
    let contracts = or_raise(patch::contracts(&catalog, &table));
    Ok((Patchable { key: table.key.clone(), contracts }, catalog.relations()))
}

/// Raises an error if there is no such derived update, or it cannot make these edits.
pub fn patch(name: &str, edits: &[Edit]) -> Mutation {
    let catalog = Catalog::locking();
    let table = or_raise(patch::table_of(&catalog, name));
    let plan = or_raise(patch::plan(&catalog, &table, edits));
    planned(&catalog, or_raise(patch::terms(&catalog, &table, edits)), plan)
}

fn planned(catalog: &Catalog, terms: Terms, (parameters, body): (Vec<Parameter>, Body)) -> Mutation {
    let relations = catalog.relations();
    // A function that is called can write to any table.
    let mut unprotected: Vec<String> = select!(
        "SELECT to_json(relname) FROM ship.synced JOIN pg_class ON oid = relation
         WHERE ($3 OR relation = ANY ($2))
           AND NOT (relrowsecurity AND (relforcerowsecurity OR NOT pg_has_role($1, relowner, 'USAGE'))) LIMIT 1",
        current_role(),
        relations.clone(),
        matches!(body, Body::Call { .. })
    );
    Mutation { parameters, body, terms, unprotected: unprotected.pop(), relations }
}

/// Raises an error if there is no such function of `ship.query`, or the current role may not call it.
pub fn fetch(name: &str) -> Fetch {
    let declaration = or_raise(Declaration::callable(Purpose::Query, name, current_role()));
    let Callable { parameters, sql, search_path, .. } = or_raise(Callable::of(&Catalog::default(), &declaration));
    Fetch { parameters, sql, search_path }
}
