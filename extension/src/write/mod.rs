//! Applying mutations.

mod counter;
mod evolve;
mod group;
mod mutate;
mod patch;
mod prepared;

pub use counter::progress;
pub use evolve::admit;
pub use prepared::{Spelling, refuse_unprotected};

use std::borrow::Cow;
use std::rc::Rc;

use pgrx::pg_sys::Oid;
use sha2::{Digest, Sha256};
use shiprel::protocol::rpc::Call;

use self::prepared::Prepared;
use crate::cache::{Cache, cache};
use crate::compile;
use crate::pg::session::current_role;
use crate::plan::PATCH_PREFIX;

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
    MUTATIONS
        .with(|all| all.find((name.to_owned(), current_role()), || compile::has_mutation(name).then(|| build(name))))
}

fn build(name: &str) -> (Prepared, Vec<Oid>) {
    let mut plan = compile::mutation(name);
    let relations = std::mem::take(&mut plan.relations);
    (Prepared::new(name, plan), relations)
}

/// Tells a repeat of a call from another call under the same key. It is stored.
fn digest(call: &Call) -> [u8; 32] {
    Sha256::new().chain_update(&call.name).chain_update([0]).chain_update(&call.args).finalize().into()
}
