//! `ship.fetch`: a function of `ship.query`, run once as one identity.

use std::ffi::CString;

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;
use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::protocol::rpc::{Call, Fetch};

use crate::compile::query;
use crate::hooks;
use crate::pg::cache::{Cache, cache};
use crate::pg::convert::decode;
use crate::pg::deadline::{self, Stopped};
use crate::pg::session::{current_role, set_local, with_search_path};
use crate::pg::statement::Statement;
use crate::request::arguments::Signature;
use crate::request::{identity, result};

cache!(static FETCHES: Cache<(String, Oid), (Signature, Statement, CString)>);

#[pg_extern(sql = false)]
fn fetch(fetch: &[u8]) -> Vec<u8> {
    let Fetch { identity, call, limits } = decode(fetch);
    set_local(c"transaction_read_only", c"on");
    let rows = deadline::within(limits.time_ms, || identity::assume(&identity, || run(&call, limits.size_bytes)));
    identity::reset_session();
    format::encode(&rows.map_err(|stopped| match stopped {
        Stopped::Late => Refusal::of_timeout(&call.name, limits.time_ms),
        Stopped::Failed(failure) => failure.refusal(&identity.user),
    }))
}

fn run(call: &Call, limit_bytes: usize) -> String {
    if let Some(builtin) = hooks::features().find_map(|feature| feature.builtin_fetch(&call.name)) {
        return builtin(&call.args);
    }
    let prepare = || {
        let plan = query::fetch(&call.name);
        let signature = Signature::new(&call.name, plan.parameters);
        let statement = Statement::new(&plan.sql, signature.types());
        ((signature, statement, plan.search_path), Vec::new())
    };
    let (signature, statement, search_path) =
        &*FETCHES.with(|all| all.get((call.name.clone(), current_role()), prepare));
    let arguments = signature.parse(&call.args);
    with_search_path(search_path, || result::as_json(&call.name, statement.open(&arguments, true), limit_bytes))
}
