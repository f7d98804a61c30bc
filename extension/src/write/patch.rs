//! A call of a derived update, as a call of the mutation that writes just its fields.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use shiprel::manifest::contract::{Contract, column_order};
use shiprel::protocol::rpc::Call;

use super::prepared::Prepared;
use crate::compile::mutation;
use crate::compile::mutation::plan::{Edit, PATCH_PREFIX, Patchable};
use crate::pg::cache::{Cache, cache};
use crate::pg::error::raise;
use crate::pg::problem::{Outcome, or_raise};
use crate::pg::session::current_role;

/// Callers choose the fields, and there are exponentially many sets of them.
const MAX_PLANS_PER_TABLE: usize = 64;
/// Well above what one row may take. Reading the names of many small fields takes many times their text.
const MAX_ARGUMENT_BYTES: usize = 2 << 20;

cache!(static TABLES: Cache<(String, Oid), Plans>);

struct Plans {
    table: Patchable,
    by_fields: RefCell<FxHashMap<Vec<Edit>, Rc<Prepared>>>,
}

impl Plans {
    fn of(name: &str) -> Outcome<(Self, Vec<Oid>)> {
        mutation::patchable(name).map(|(table, relations)| (Self { table, by_fields: RefCell::default() }, relations))
    }
}

type Columns<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default, Deserialize, Serialize)]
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
    if call.args.len() > MAX_ARGUMENT_BYTES {
        let message = format!("the arguments of \"{name}\" are over the limit of {} MB", MAX_ARGUMENT_BYTES >> 20);
        raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None);
    }
    let plans = TABLES.with(|all| all.get((name.clone(), current_role()), || or_raise(Plans::of(name))));
    let Arguments { key, set, inc } = serde_json::from_str(&call.args)
        .unwrap_or_else(|error| refuse(&format!("must be an object with \"key\", and \"set\" or \"inc\": {error}")));
    if key.len() != plans.table.key.len() || !plans.table.key.iter().all(|column| key.contains_key(column)) {
        refuse(&format!("must have the key ({})", plans.table.key.join(", ")));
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
        let prepared = Rc::new(Prepared::new(name, mutation::patch_plan(name, &edits)));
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

/// Whether the derived update exists, and each hash of `contract` is that of one of its fields.
pub fn has_fields(name: &str, contract: &str) -> bool {
    let plans = TABLES.with(|all| all.find((name.to_owned(), current_role()), || Plans::of(name).ok()));
    plans.is_some_and(|plans| contract.split(',').all(|hash| plans.table.contracts.values().any(|own| own == hash)))
}

/// The call's contract, from the hash of each column.
pub fn contract(call: &Call, hashes: &BTreeMap<String, String>) -> Option<String> {
    let arguments = Arguments::of(call)?;
    let fields = arguments.columns().into_iter().map(|column| Some((column, hashes.get(column)?.as_str())));
    Some(Contract::of_fields(fields.collect::<Option<Vec<_>>>()?))
}

/// A patch for each field of this one, with its contract.
pub fn split(call: &Call, contract: &str) -> Option<Vec<(Call, String)>> {
    let whole = Arguments::of(call)?;
    let field = |(column, hash): (&str, &str)| {
        let [set, inc] = [&whole.set, &whole.inc]
            .map(|all| all.get_key_value(column).map(|(name, value)| (name.clone(), *value)).into_iter().collect());
        (Arguments { key: whole.key.clone(), set, inc }.into_call(&call.name), hash.to_owned())
    };
    let (columns, hashes) = (whole.columns(), contract.split(','));
    (columns.len() == hashes.clone().count()).then(|| columns.into_iter().zip(hashes).map(field).collect())
}

/// The inverse of [`split`]. It takes patches of one row, and no column twice.
pub fn merge(parts: &[(Call, String)]) -> Option<(Call, String)> {
    let (mut whole, mut hashes, mut row) = (Arguments::default(), BTreeMap::new(), None);
    for (call, contract) in parts {
        let part = Arguments::of(call)?;
        // A key that went through `jsonb` has lost its spacing and its escapes.
        let key: BTreeMap<_, _> = part.key.iter().map(|(name, value)| (name.clone(), respelled(value))).collect();
        if *row.get_or_insert_with(|| (&call.name, key.clone())) != (&call.name, key) {
            return None;
        }
        for (column, hash) in part.columns().into_iter().zip(contract.split(',')) {
            hashes.insert(column.to_owned(), hash).is_none().then_some(())?;
        }
        whole.key = part.key;
        whole.set.extend(part.set);
        whole.inc.extend(part.inc);
    }
    Some((whole.into_call(row?.0), Contract::of_fields(hashes.iter().map(|(column, hash)| (&**column, *hash)))))
}

fn respelled(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}

impl<'a> Arguments<'a> {
    fn of(call: &'a Call) -> Option<Self> {
        let is_patch = call.name.starts_with(PATCH_PREFIX) && call.args.len() <= MAX_ARGUMENT_BYTES;
        is_patch.then(|| serde_json::from_str(&call.args).ok())?
    }

    /// In the order of the contract's hashes.
    fn columns(&self) -> Vec<&str> {
        let mut columns: Vec<_> = self.set.keys().chain(self.inc.keys()).map(String::as_str).collect();
        columns.sort_by(|left, right| column_order(left, right));
        columns
    }

    fn into_call(self, name: &str) -> Call {
        Call { name: name.to_owned(), args: serde_json::to_string(&self).expect("it was read from JSON") }
    }
}
