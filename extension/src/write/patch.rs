//! A call of a derived update, as a call of the mutation that writes just its fields.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::rpc::Call;

use super::prepared::Prepared;
use crate::cache::{Cache, cache};
use crate::compile;
use crate::pg::error::raise;
use crate::pg::session::current_role;
use crate::plan::Edit;

/// Callers choose the fields, and there are exponentially many sets of them.
const MAX_PLANS_PER_TABLE: usize = 64;

cache!(static TABLES: Cache<(String, Oid), Plans>);

struct Plans {
    key: Vec<String>,
    by_fields: RefCell<FxHashMap<Vec<Edit>, Rc<Prepared>>>,
}

type Columns<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments<'a> {
    #[serde(borrow)]
    key: Columns<'a>,
    #[serde(borrow, default)]
    set: Columns<'a>,
    #[serde(borrow, default)]
    inc: Columns<'a>,
}

/// The plan for the call's fields, and the arguments that it takes.
pub fn prepare(call: &Call) -> (Rc<Prepared>, String) {
    let name = &call.name;
    let refuse = |why: &str| -> ! {
        raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, format!("the arguments of \"{name}\" {why}"), None)
    };
    let start = || {
        let (key, relations) = compile::patch_key(name);
        (Plans { key, by_fields: RefCell::default() }, relations)
    };
    let plans = TABLES.with(|all| all.get((name.clone(), current_role()), start));
    let Arguments { key, set, inc } = serde_json::from_str(&call.args)
        .unwrap_or_else(|error| refuse(&format!("must be an object with \"key\", and \"set\" or \"inc\": {error}")));
    if key.len() != plans.key.len() || !plans.key.iter().all(|column| key.contains_key(column)) {
        refuse(&format!("must have the key ({})", plans.key.join(", ")));
    }
    if set.is_empty() && inc.is_empty() {
        refuse("name no column to change");
    }
    if let Some(column) = set.keys().find(|column| inc.contains_key(*column)) {
        refuse(&format!("both set and increment column \"{column}\""));
    }

    let edit = |is_inc| move |column: &String| Edit { column: column.clone(), is_inc };
    let edits: Vec<_> = set.keys().map(edit(false)).chain(inc.keys().map(edit(true))).collect();
    let known = plans.by_fields.borrow().get(&edits).cloned();
    let prepared = known.unwrap_or_else(|| {
        let prepared = Rc::new(Prepared::new(name, compile::patch(name, &edits)));
        let mut by_fields = plans.by_fields.borrow_mut();
        if by_fields.len() >= MAX_PLANS_PER_TABLE {
            by_fields.clear();
        }
        by_fields.insert(edits, prepared.clone());
        prepared
    });
    let columns: Columns = key.into_iter().chain(set).chain(inc).collect();
    (prepared, serde_json::to_string(&columns).expect("it was read from JSON"))
}
