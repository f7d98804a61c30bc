//! Mutations and derived updates: their ops, the kind that those prove, and the plans that apply them.

mod addresses;
mod fit;
pub mod invariants;
pub mod migration;
mod ops;
pub mod patch;
pub mod plan;
mod prediction;
pub mod proved;
mod references;
mod row_source;
mod steps;
pub mod undo;
mod upsert;

use pgrx::pg_sys::Oid;

use self::plan::{Body, Edit, Mutation, Patchable, Terms};
use self::proved::Proved;
use super::function::parameter::Parameter;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::pg::problem::{Outcome, or_raise};
use crate::pg::select::select;
use crate::pg::session::current_role;

/// Raises an error if there is no such mutation, the current role may not call it, or its declared
/// kind is no longer true.
pub fn plan(name: &str) -> Mutation {
    let catalog = Catalog::locking();
    let declaration = or_raise(Declaration::callable(Purpose::Mutation, name, current_role()));
    let proved = or_raise(Proved::of(&catalog, &declaration).and_then(Proved::verified));
    planned(&catalog, proved.terms(), proved.into_plan(&catalog))
}

pub fn exists(name: &str) -> bool {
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
pub fn patch_plan(name: &str, edits: &[Edit]) -> Mutation {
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
