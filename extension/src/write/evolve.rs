//! Decides what a write means today, from the contract that it was queued under.

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use shiprel::Value;
use shiprel::log::fact::Refusal;
use shiprel::manifest::contract::MAX_MIGRATIONS;
use shiprel::protocol::rpc::{CONTRACT_CHANGED, Call, Path, Write};

use super::prepared::Prepared;
use super::{patch, plans};
use crate::catalog::Catalog;
use crate::compile::mutation::migration::Migration;
use crate::compile::mutation::plan::PATCH_PREFIX;
use crate::pg::cache::{Cache, cache};
use crate::pg::problem::or_raise;
use crate::pg::session::with_search_path;
use crate::pg::statement::Statement;
use crate::request::arguments::Signature;

cache!(static STEPS: Cache<(), FxHashMap<String, Rc<Step>>>);

/// A write that may run.
pub struct Admitted<'a> {
    pub mutation: Rc<Prepared>,
    pub args: Cow<'a, str>,
    pub path: Path,
}

/// The contract is compared with the plan's own, so no migration can come between the check and the write.
pub fn admit(Write { call, contract, .. }: &Write) -> Result<Admitted<'_>, Refusal> {
    let Some(contract) = contract else {
        let (mutation, args) = plans::prepare(call);
        return Ok(Admitted { mutation, args, path: Path::Current });
    };
    let migrated = || {
        let (call, contract) = migrate(call.clone(), contract.clone(), MAX_MIGRATIONS)?;
        let Admitted { mutation, args, .. } = unchanged(&call, &contract)?;
        Some(Admitted { mutation, args: Cow::Owned(args.into_owned()), path: Path::Migrated })
    };
    unchanged(call, contract).or_else(migrated).ok_or_else(|| Refusal {
        sqlstate: CONTRACT_CHANGED.to_owned(),
        message: format!("mutation \"{}\" has changed since this write was made, and no migration took it", call.name),
        constraint: None,
    })
}

/// The call's plan, if that takes the call as it is.
fn unchanged<'a>(call: &'a Call, contract: &str) -> Option<Admitted<'a>> {
    let (mutation, args) = match call.name.starts_with(PATCH_PREFIX) {
        true => patch::has_fields(&call.name, contract).then(|| plans::prepare(call))?,
        false => (plans::find(&call.name)?, Cow::Borrowed(&*call.args)),
    };
    let path = match &mutation.terms {
        terms if terms.contract == contract => Path::Current,
        terms => terms.supports.iter().any(|hash| hash == contract).then_some(Path::Replayed)?,
    };
    Some(Admitted { mutation, args, path })
}

/// Rewrites the call until it has a contract that its mutation takes.
fn migrate(call: Call, contract: String, steps_left: usize) -> Option<(Call, String)> {
    if unchanged(&call, &contract).is_some() {
        return Some((call, contract));
    }
    if contract.contains(',') {
        let fields = patch::split(&call, &contract)?.into_iter();
        let fields = fields.map(|(call, contract)| migrate(call, contract, steps_left));
        return patch::merge(&fields.collect::<Option<Vec<_>>>()?);
    }
    let steps_left = steps_left.checked_sub(1)?;
    let step = STEPS.with(|all| all.get((), || (Step::all(), Vec::new()))).get(&contract)?.clone();
    let next = Call { name: step.migration.mutation.clone(), args: step.run(&contract, &call.args)? };
    let contract = match next.name.starts_with(PATCH_PREFIX) {
        true => patch::contract(&next, &step.migration.to)?,
        false => step.migration.to.values().next()?.clone(),
    };
    migrate(next, contract, steps_left)
}

/// A migration, ready to run.
struct Step {
    migration: Migration,
    signature: Signature,
    statement: Statement,
}

impl Step {
    /// By the contracts that they take.
    fn all() -> FxHashMap<String, Rc<Self>> {
        let mut all = FxHashMap::default();
        for mut migration in or_raise(Migration::all(&Catalog::default())) {
            let signature = Signature::new(&migration.function, std::mem::take(&mut migration.callable.parameters));
            let statement = Statement::new(&migration.callable.sql, signature.types());
            let step = Rc::new(Self { migration, signature, statement });
            all.extend(step.migration.from.keys().map(|contract| (contract.clone(), step.clone())));
        }
        all
    }

    /// The new arguments, unless the function declines. They pass as text, so numbers keep every digit.
    fn run(&self, contract: &str, args: &str) -> Option<String> {
        let Migration { callable, from, .. } = &self.migration;
        let [first, second, contract] =
            [&callable.params[0].name, &callable.params[1].name, &from[contract]].map(|text| serde_json::json!(text));
        let arguments = self.signature.parse(&format!("{{{first}:{contract},{second}:{args}}}"));
        match with_search_path(&callable.search_path, || self.statement.write(&arguments)).concat().pop()? {
            Value::Text(args) if args != "null" => Some(args.into_string()),
            _ => None,
        }
    }
}
