//! `ship.fetch`: a function of `ship.query`, run once as one identity.

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;
use shiprel::format;
use shiprel::rpc::{Call, Fetch};

use crate::args::Signature;
use crate::cache::{Cache, cache};
use crate::pg::error::in_subtransaction;
use crate::pg::session::{current_role, set_local};
use crate::pg::statement::Statement;
use crate::{compile, identity, result};

const MAX_RESULT_BYTES: usize = 64 << 20;

cache!(static FETCHES: Cache<(String, Oid), (Signature, Statement)>);

#[pg_extern(sql = false)]
fn fetch(fetch: &[u8]) -> Vec<u8> {
    let Fetch { identity, call } = crate::decode(fetch);
    set_local(c"transaction_read_only", c"on");
    let rows = in_subtransaction(|| identity::assume(&identity, || run(&call)));
    format::encode(&rows.map_err(|failure| failure.refusal()))
}

fn run(call: &Call) -> String {
    let prepare = || {
        let plan = compile::fetch(&call.name);
        let signature = Signature::new(&call.name, plan.parameters);
        let statement = Statement::new(&plan.sql, signature.types());
        ((signature, statement), Vec::new())
    };
    let (signature, statement) = &*FETCHES.with(|all| all.get((call.name.clone(), current_role()), prepare));
    result::as_json(&call.name, statement.open(&signature.parse(&call.args), true), MAX_RESULT_BYTES)
}
