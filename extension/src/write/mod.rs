//! Applying mutations.

mod counter;
mod group;
mod mutate;

pub use counter::progress;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use sha2::{Digest, Sha256};
use shiprel::rpc::Call;

use crate::args::Signature;
use crate::cache::{Cache, cache};
use crate::compile;
use crate::pg::error::raise;
use crate::pg::session::current_role;
use crate::pg::statement::Statement;

cache!(static MUTATIONS: Cache<(String, Oid), Prepared>);

struct Prepared {
    signature: Signature,
    steps: Vec<(Statement, Option<String>)>,
}

/// Runs a declared mutation as the current user. A refusal is an error.
fn run(call: &Call) {
    let mutation = MUTATIONS.with(|all| all.get((call.name.clone(), current_role()), || prepare(&call.name)));
    let arguments = mutation.signature.parse(&call.args);
    for (statement, must_match) in &mutation.steps {
        if let (0, Some(table)) = (statement.count(&arguments), must_match) {
            // One answer for both, so that a refusal does not tell whether the row exists.
            let message =
                format!("mutation \"{}\" found no such row in \"{table}\": it is missing, or not yours", call.name);
            raise(PgSqlErrorCode::ERRCODE_NO_DATA_FOUND, message, None);
        }
    }
}

fn prepare(name: &str) -> (Prepared, Vec<Oid>) {
    let plan = compile::mutation(name);
    let signature = Signature::new(name, plan.parameters);
    let steps =
        plan.steps.into_iter().map(|step| (Statement::new(&step.sql, signature.types()), step.must_match)).collect();
    (Prepared { signature, steps }, plan.relations)
}

/// Tells a repeat of a call from another call under the same key. It is stored.
fn digest(call: &Call) -> [u8; 32] {
    Sha256::new().chain_update(&call.name).chain_update([0]).chain_update(&call.args).finalize().into()
}
