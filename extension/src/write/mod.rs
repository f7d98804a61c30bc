//! Applying mutations.

mod counter;
mod group;
mod mutate;

pub use counter::progress;

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use sha2::{Digest, Sha256};
use shiprel::rpc::Call;

use crate::args::Signature;
use crate::cache::{Cache, cache};
use crate::pg::error::raise;
use crate::pg::session::current_role;
use crate::pg::statement::Statement;
use crate::plan::Body;
use crate::{compile, result};

/// A result is stored and logged, so it stays as small as a row of the log.
const MAX_RESULT_BYTES: usize = 256 << 10;

cache!(static MUTATIONS: Cache<(String, Oid), Prepared>);

struct Prepared {
    signature: Signature,
    /// Each statement, with the table to name if it must touch a row and does not.
    steps: Vec<(Statement, Option<String>)>,
    /// For a `server` mutation, in place of steps.
    function: Option<Statement>,
}

impl Prepared {
    /// For the current role.
    fn of(call: &Call) -> Rc<Self> {
        let prepare = || {
            let plan = compile::mutation(&call.name);
            let signature = Signature::new(&call.name, plan.parameters);
            let statement = |sql: &str| Statement::new(sql, signature.types());
            let (steps, function) = match plan.body {
                Body::Steps(steps) => {
                    (steps.into_iter().map(|step| (statement(&step.sql), step.must_match)).collect(), None)
                }
                Body::Call(sql) => (Vec::new(), Some(statement(&sql))),
            };
            (Self { signature, steps, function }, plan.relations)
        };
        MUTATIONS.with(|all| all.get((call.name.clone(), current_role()), prepare))
    }

    fn is_server(&self) -> bool {
        self.function.is_some()
    }

    /// Runs it as the current user, and returns a `server` mutation's rows. A refusal is an error.
    fn run(&self, call: &Call) -> Option<String> {
        let arguments = self.signature.parse(&call.args);
        for (statement, must_match) in &self.steps {
            if let (0, Some(table)) = (statement.count(&arguments), must_match) {
                // One answer for both, so that a refusal does not tell whether the row exists.
                let message =
                    format!("mutation \"{}\" found no such row in \"{table}\": it is missing, or not yours", call.name);
                raise(PgSqlErrorCode::ERRCODE_NO_DATA_FOUND, message, None);
            }
        }
        Some(result::as_json(&call.name, self.function.as_ref()?.open(&arguments, false), MAX_RESULT_BYTES))
    }
}

/// Tells a repeat of a call from another call under the same key. It is stored.
fn digest(call: &Call) -> [u8; 32] {
    Sha256::new().chain_update(&call.name).chain_update([0]).chain_update(&call.args).finalize().into()
}
