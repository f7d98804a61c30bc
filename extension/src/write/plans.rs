//! Finds the prepared mutation for a call.

use std::borrow::Cow;
use std::rc::Rc;

use pgrx::pg_sys::Oid;
use shiprel::protocol::rpc::Call;

use super::patch;
use super::prepared::Prepared;
use crate::compile::mutation;
use crate::compile::mutation::plan::PATCH_PREFIX;
use crate::pg::cache::{Cache, cache};
use crate::pg::session::current_role;

cache!(static MUTATIONS: Cache<(String, Oid), Prepared>);

/// The call's plan for the current role, and the arguments that it takes.
pub fn prepare(call: &Call) -> (Rc<Prepared>, Cow<'_, str>) {
    if call.name.starts_with(PATCH_PREFIX) {
        let (prepared, args) = patch::prepare(call);
        return (prepared, Cow::Owned(args));
    }
    (
        MUTATIONS.with(|all| all.get((call.name.clone(), current_role()), || build(&call.name))),
        Cow::Borrowed(&call.args),
    )
}

/// The plan of a declared function for the current role, if there is such a mutation.
pub fn find(name: &str) -> Option<Rc<Prepared>> {
    MUTATIONS.with(|all| all.find((name.to_owned(), current_role()), || mutation::exists(name).then(|| build(name))))
}

fn build(name: &str) -> (Prepared, Vec<Oid>) {
    let mut plan = mutation::plan(name);
    let relations = std::mem::take(&mut plan.relations);
    (Prepared::new(name, plan), relations)
}
