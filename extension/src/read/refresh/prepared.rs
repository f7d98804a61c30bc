//! A refreshed query's statements, for one role.

use std::ffi::CString;
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;

use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::query::live::{Form, Live};
use crate::compile::query::refresh::NEXT_HOUR;
use crate::compile::query::refresh::plan::{Plan, Watched};
use crate::pg::cache::{Cache, cache};
use crate::pg::convert::c_text;
use crate::pg::oid::try_lock;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::session::current_role;
use crate::pg::statement::Statement;
use crate::read::access::selector::{PreparedSelector, refuse_locked};
use crate::request::arguments::{Input, Signature};

cache!(static QUERIES: Cache<(String, Oid), Prepared>);

pub struct Prepared {
    /// Its parameters and its reads have moved into the other fields.
    pub plan: Plan,
    pub signature: Signature,
    pub tree: CString,
    pub reads: Vec<(Watched, Option<PreparedSelector>)>,
    /// For each step of its includes, with a reader for each array.
    pub steps: Vec<(Statement, Vec<Input>)>,
    /// Each selects some seconds, as this role or else as the caller.
    pub deadlines: Vec<(Statement, Option<Oid>)>,
    relations: Vec<Oid>,
}

impl Prepared {
    /// For the current role.
    pub fn of(name: &str) -> Rc<Self> {
        let role = current_role();
        let prepare = || {
            let prepared = or_raise(Self::new(name, role));
            let relations = prepared.relations.clone();
            (prepared, relations)
        };
        QUERIES.with(|all| all.get((name.to_owned(), role), prepare))
    }

    /// The same, once no migration can change a table under its tree. It does not wait for one.
    pub fn locked(name: &str) -> Rc<Self> {
        if !Self::of(name).relations.iter().copied().all(try_lock) {
            refuse_locked();
        }
        Self::of(name)
    }

    fn new(name: &str, role: Oid) -> Outcome<Self> {
        let catalog = Catalog::locking();
        let Form::Refresh(query) = Live::of(&catalog, &Declaration::callable(Purpose::Live, name, role)?)?.form else {
            return Err(Problem::new(
                PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE,
                "the schema changed meanwhile",
            ));
        };
        let mut plan = query.plan(&catalog, role)?;
        let signature = Signature::new(name, std::mem::take(&mut plan.parameters));
        let reads = std::mem::take(&mut plan.reads)
            .into_iter()
            .map(|(watched, selector)| (watched, selector.map(|selector| PreparedSelector::new(selector, &signature))));
        let steps = plan.steps.iter().map(|(step, ..)| {
            let arrays = step.links.iter().map(|(_, array)| *array);
            let types = signature.types().into_iter().chain(arrays.clone()).collect();
            (Statement::new(&step.sql, types), arrays.map(Input::of_cell).collect())
        });
        let deadlines = plan.deadlines.iter().flat_map(|all| {
            all.iter().map(|deadline| (deadline.sql.as_str(), deadline.reader)).chain([(NEXT_HOUR, None)])
        });
        let deadlines = deadlines.map(|(sql, reader)| (Statement::new(sql, signature.types()), reader)).collect();
        let (reads, steps, tree) = (reads.collect(), steps.collect(), c_text(&plan.run.tree.to_string()));
        Ok(Self { plan, signature, tree, reads, steps, deadlines, relations: catalog.relations() })
    }
}
