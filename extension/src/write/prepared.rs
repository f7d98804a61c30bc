//! A compiled mutation, ready to run.

use std::ffi::CString;
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use shiprel::Value;
use shiprel::log::note::{Reversal, Turn, Write};
use shiprel::manifest::{Op, Undo};

use crate::capture::author::{self, Purpose};
use crate::compile::mutation::plan::{self, Body, Mutation, Terms};
use crate::pg::error::raise;
use crate::pg::session::{with_custom_plan, with_search_path};
use crate::pg::statement::{Argument, Statement};
use crate::request::arguments::Signature;
use crate::request::result;

/// A result is stored and logged, so it stays as small as a row of the log.
const MAX_RESULT_BYTES: usize = 256 << 10;

/// An op is never split between rows of the log or events of a stream.
const MAX_OP_BYTES: usize = 256 << 10;

/// A plan for any arguments assumes short arrays, and can take quadratic time on longer ones.
const MAX_ROWS_UNPLANNED: usize = 32;

/// How a `server` mutation's result is spelled.
#[derive(Clone, Copy)]
pub enum Spelling {
    /// An array of rows, each an array of the protocol's values.
    Wire,
    /// As `to_json` has it.
    Sql,
}

pub struct Prepared {
    pub name: String,
    pub terms: Terms,
    signature: Signature,
    steps: Vec<Step>,
    has_arrays: bool,
    /// For a `server` mutation, in place of steps: the call that gives rows, the one that gives JSON,
    /// and the `search_path` of its declaration.
    function: Option<(Statement, Statement, CString)>,
    unprotected: Option<String>,
}

/// A [`plan::Step`], with its SQL prepared.
struct Step {
    statement: Statement,
    ops: Vec<Op>,
    unreadable: Option<Statement>,
    has_veto: bool,
    purpose: Option<Rc<Purpose>>,
}

impl Prepared {
    pub fn new(name: &str, plan: Mutation) -> Self {
        let signature = Signature::new(name, plan.parameters);
        let statement = |sql: &str| Statement::new(sql, signature.types());
        let step = |plan::Step { sql, ops, unreadable, has_veto }| Step {
            statement: statement(&sql),
            purpose: Purpose::of(&ops).map(Rc::new),
            ops,
            has_veto,
            unreadable: unreadable.as_deref().map(statement),
        };
        let (steps, function): (Vec<_>, _) = match plan.body {
            Body::Steps(steps) => (steps.into_iter().map(step).collect(), None),
            Body::Call { rows, json, search_path } => {
                (Vec::new(), Some((statement(&rows), statement(&json), search_path)))
            }
        };
        let has_arrays = steps.iter().flat_map(|step| &step.ops).any(|op| !op.each().is_empty());
        Self {
            name: name.to_owned(),
            terms: plan.terms,
            signature,
            steps,
            has_arrays,
            function,
            unprotected: plan.unprotected,
        }
    }

    pub fn is_server(&self) -> bool {
        self.function.is_some()
    }

    /// Raises an error unless row security limits what the current role can write with this.
    pub fn check_protected(&self) {
        if let Some(table) = &self.unprotected {
            refuse_unprotected(table);
        }
    }

    pub fn takes(&self, parameter: &str) -> bool {
        self.signature.has(parameter)
    }

    /// Runs it as a write of its own, which can be undone if it has an `id`.
    pub fn write(&self, id: Option<String>, args: &str, spelling: Spelling) -> Option<String> {
        let reversal = match self.terms.undo {
            Undo::Derived => Reversal::Derived,
            Undo::By(_) if id.is_some() => {
                Reversal::Compensated { contract: self.terms.contract.clone(), args: args.to_owned() }
            }
            _ => Reversal::None,
        };
        author::writing(Write { id, mutation: self.name.clone(), turn: Turn::First }, reversal, || {
            self.run(args, spelling)
        })
    }

    /// Runs it as the current user, and returns a `server` mutation's result. A refusal is an error.
    pub fn run(&self, args: &str, spelling: Spelling) -> Option<String> {
        let arguments = self.signature.parse(args);
        match (&self.function, spelling) {
            (Some((rows, _, path)), Spelling::Wire) => {
                return Some(with_search_path(path, || {
                    result::as_json(&self.name, rows.open(&arguments, false), MAX_RESULT_BYTES)
                }));
            }
            (Some((_, json, path)), Spelling::Sql) => {
                return match with_search_path(path, || json.write(&arguments)).concat().pop() {
                    Some(Value::Text(json)) => Some(json.into_string()),
                    _ => None,
                };
            }
            (None, _) if self.has_arrays || args.len() > MAX_OP_BYTES || self.signature.may_swell(args) => {
                self.apply_large(&arguments)
            }
            (None, _) => self.apply(&arguments, |position| self.steps[position].ops.len()),
        }
        None
    }

    fn apply_large(&self, arguments: &[Argument]) {
        let values = self.signature.values(arguments);
        let mut most_rows = 0;
        let mut rows_of = |op: &Op| {
            let (extent, name, table) = (op.extent(&values), &self.name, &op.table().name);
            if extent.largest_bytes > MAX_OP_BYTES {
                let limit = MAX_OP_BYTES >> 10;
                let message =
                    format!("mutation \"{name}\" writes over the limit of {limit} KB to one row of \"{table}\"");
                let hint = "Split the value among rows, or store it elsewhere and sync its address.";
                raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, Some(hint));
            }
            if extent.keys < extent.rows && op.needs_distinct_keys() {
                let message = format!("mutation \"{name}\" lists a row of \"{table}\" twice");
                raise(PgSqlErrorCode::ERRCODE_CARDINALITY_VIOLATION, message, Some("List each key once."));
            }
            most_rows = most_rows.max(extent.rows);
            if matches!(op, Op::Insert { .. }) { extent.rows } else { extent.keys }
        };
        let rows: Vec<usize> = self.steps.iter().map(|step| step.ops.iter().map(&mut rows_of).sum()).collect();
        let apply = || self.apply(arguments, |position| rows[position]);
        if most_rows > MAX_ROWS_UNPLANNED {
            with_custom_plan(apply);
        } else {
            apply();
        }
    }

    /// `expected` tells how many rows the step at a position is about.
    fn apply(&self, arguments: &[Argument], expected: impl Fn(usize) -> usize) {
        for (position, step) in self.steps.iter().enumerate() {
            if author::with_purpose(step.purpose.as_ref(), || step.statement.count(arguments))
                >= expected(position) as u64
            {
                continue;
            }
            if step.unreadable.as_ref().is_none_or(|unreadable| unreadable.count(arguments) > 0) {
                let (name, op) = (&self.name, &step.ops[0]);
                let table = &op.table().name;
                // One answer for all, so that a refusal does not tell whether the row exists.
                let missing = format!("found no such row in \"{table}\": it is missing, or not yours");
                let what = match op {
                    Op::Insert { on_conflict: None, .. } => {
                        format!("stored no row in \"{table}\": a trigger or a rule skipped it")
                    }
                    _ if step.has_veto => format!("{missing}, or a trigger skipped it"),
                    _ => missing,
                };
                raise(PgSqlErrorCode::ERRCODE_NO_DATA_FOUND, format!("mutation \"{name}\" {what}"), None);
            }
        }
    }
}

pub fn refuse_unprotected(table: &str) -> ! {
    let message = format!("row security of table \"{table}\" does not bind the role that clients write as");
    let hint = "Sync as a role that owns no synced table, or use FORCE ROW LEVEL SECURITY.";
    raise(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message, Some(hint))
}
