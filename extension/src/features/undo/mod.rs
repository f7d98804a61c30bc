//! Undo and redo: new writes, derived from the log and applied as the user.

mod apply;
mod find;
mod jobs;
mod refusal;
mod report;
mod rows;
mod withdraw;

use std::collections::BTreeMap;

use pgrx::PgSqlErrorCode;
use rustc_hash::FxHashSet;
use serde_json::value::RawValue;
use shiprel::log::note::{Reversal, Turn, Write};
use shiprel::manifest::Undo;
use shiprel::protocol::rpc::{self, Call};
use shiprel::undo::{Arguments, Plan, Turns};

use self::refusal::Refuser;
use self::report::Report;
use crate::capture::author;
use crate::compile::mutation::plan::PATCH_PREFIX;
use crate::hooks::{BuiltinWrite, Caller, Feature};
use crate::pg::error::raise;
use crate::write::prepared::Spelling;
use crate::write::{evolve, plans, session};

const MAX_WRITES: usize = 1000;

pub struct UndoRedo;

impl Feature for UndoRedo {
    fn builtin_write(&self, name: &str) -> Option<BuiltinWrite> {
        let apply = |call: &Call, caller| run(Turn::named(&call.name)?, &call.args, caller);
        // It may be large, and may call a `server` mutation.
        Turn::named(name).map(|_| BuiltinWrite { must_be_alone: true, run: apply })
    }
}

/// How one write is taken back, or made again.
enum Way {
    Derived(Plan),
    Call(Call),
}

/// Gives each of the current user's writes in `args` this turn, if it is due for it. SQL is told how many were, and a
/// client what was left alone.
fn run(turn: Turn, args: &str, caller: Caller) -> Option<String> {
    if author::is_writing() {
        let message = format!("a mutation cannot {} a write", refusal::verb(turn));
        raise(PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED, message, None);
    }
    let ids = ids(turn, args);
    let writes = match (&ids, caller) {
        (Some(ids), Caller::Client) => find::writes(ids, turn),
        (Some(keys), Caller::Sql) => find::writes(&Vec::from_iter(keys.iter().map(|key| session::id_of(key))), turn),
        (None, Caller::Sql) => find::latest(turn),
        (None, Caller::Client) => refusal::bad_arguments(turn, "missing field `writes`"),
    };
    if writes.is_empty() && caller == Caller::Sql {
        refusal::nothing_due(turn);
    }
    let ways: Vec<_> = writes.iter().map(way).collect();
    let plans = || writes.iter().zip(&ways).filter_map(|(write, way)| Some((write, way.plan()?)));
    // What others have done to the rows is known only once they can do no more.
    apply::lock(plans().flat_map(|(_, plan)| plan.rows()), caller);
    plans().for_each(|(write, plan)| find::check_tables(write, plan));
    let later = (turn == Turn::Undo).then(|| find::later(plans()));

    let mut report = Report::default();
    for (write, way) in writes.iter().zip(&ways) {
        let id = write.first().write_id().map(str::to_owned);
        let noted = Write { id: id.clone(), mutation: write.mutation().to_owned(), turn };
        report += author::writing(noted, Reversal::Derived, || match way {
            Way::Derived(plan) => apply::plan(plan, Refuser(write), later.as_ref()),
            Way::Call(call) => {
                let (mutation, args) = plans::prepare(call);
                if caller == Caller::Client {
                    mutation.check_protected();
                }
                mutation.run(&args, Spelling::Sql);
                Report::applied(1)
            }
        });
        if caller == Caller::Sql {
            id.into_iter().for_each(|id| session::remember(id, turn));
        }
    }
    if let Some(write) = writes.first().filter(|_| report.is_out_of_reach()) {
        Refuser(write).out_of_reach();
    }
    if caller == Caller::Sql {
        return Some(writes.len().to_string());
    }
    let found: FxHashSet<_> = writes.iter().filter_map(|write| write.first().write_id()).collect();
    ids.iter().flatten().filter(|id| !found.contains(id.as_str())).for_each(|id| report.unknown(id));
    report.rows()
}

fn ids(turn: Turn, args: &str) -> Option<Vec<String>> {
    let Arguments { writes } =
        serde_json::from_str(args).unwrap_or_else(|error| refusal::bad_arguments(turn, &error.to_string()));
    if writes.as_ref().is_some_and(|writes| writes.len() > MAX_WRITES) {
        refusal::too_large(&format!("lists over {MAX_WRITES} writes"), turn);
    }
    writes
}

/// The declaration must allow it both when the write was made and now.
fn way(write: &Turns) -> Way {
    let (name, refuser) = (write.mutation(), Refuser(write));
    let undeclared = || -> ! { refuser.impossible("its declaration has changed") };
    match &write.end().reversal {
        Reversal::None => refuser.impossible("it has no undo"),
        Reversal::Derived => {
            if !name.starts_with(PATCH_PREFIX) && plans::find(name).is_none_or(|now| now.terms.undo != Undo::Derived) {
                undeclared();
            }
            Way::Derived(Plan::of(write).unwrap_or_else(|obstacle| refuser.obstructed(obstacle)))
        }
        Reversal::Compensated { contract, args } => {
            let call = Call { name: name.to_owned(), args: args.clone() };
            let first = rpc::Write { call, contract: Some(contract.clone()), kind: None, id: None, device_at: None };
            let now = evolve::admit(&first).unwrap_or_else(|_| undeclared());
            let Undo::By(other) = &now.mutation.terms.undo else { undeclared() };
            if write.next() == Turn::Redo {
                return Way::Call(Call { name: now.mutation.name.clone(), args: now.args.into_owned() });
            }
            let compensation = plans::find(other).unwrap_or_else(|| undeclared());
            let mut args: BTreeMap<String, &RawValue> =
                serde_json::from_str(&now.args).unwrap_or_else(|_| undeclared());
            args.retain(|name, _| compensation.takes(name));
            Way::Call(Call { name: other.clone(), args: serde_json::to_string(&args).expect("it was read from JSON") })
        }
    }
}

impl Way {
    fn plan(&self) -> Option<&Plan> {
        if let Self::Derived(plan) = self { Some(plan) } else { None }
    }
}
