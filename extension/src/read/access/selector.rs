//! The statements that binding a selector needs.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys;
use shiprel::Value;

use super::postgres_check::Test;
use super::search::Search;
use super::sets::Sets;
use crate::compile::access::selector::{Link, Selector};
use crate::pg::error::raise;
use crate::pg::oid::try_lock;
use crate::pg::statement::{Argument, Statement, arguments};
use crate::request::arguments::Signature;

pub struct PreparedSelector {
    /// Without its `related`.
    pub plan: Selector,
    pub related: Vec<(Link, PreparedSelector)>,
    pub sets: Sets,
    /// Its rows by their keys: those that the caller may read, and all of them.
    pub by_key: Option<(Search, Search)>,
    pub postgres_checks: Vec<Test>,
    count: Statement,
}

impl PreparedSelector {
    pub fn new(mut plan: Selector, signature: &Signature) -> Self {
        let related = plan.related.drain(..).map(|(link, rows)| (link, Self::new(rows, signature))).collect();
        let types = [signature.types(), vec![pg_sys::INT8OID]].concat();
        let count = format!("SELECT pg_catalog.count(*) FROM ({} LIMIT ${}) found", plan.sql, types.len());
        Self {
            related,
            sets: Sets::new(&plan.access.sets, signature),
            by_key: plan.access.by_key.as_ref().and_then(|it| Some((Search::new(&it.by_member), Search::by_key(it)?))),
            postgres_checks: plan.access.postgres_checks.iter().map(|check| Test::new(&check.test)).collect(),
            count: Statement::new(&count, types),
            plan,
        }
    }

    /// Whether the caller may read at least this many of its rows.
    pub fn has_rows(&self, datums: &[Argument], count: usize) -> bool {
        let count = count as i64;
        self.count.read(&[datums, arguments![count]].concat()) == [[Value::BigInt(count)]]
    }

    /// Locks its tables without waiting. An error while rows are read would end the transaction for every resync.
    pub fn lock(&self) {
        if !try_lock(self.plan.relation.0.into()) {
            refuse_locked();
        }
        self.related.iter().for_each(|(_, rows)| rows.lock());
    }

    /// Whether it has the keys of the rows before it in an include as sets.
    pub fn is_included(&self) -> bool {
        self.plan.access.sets.iter().any(|set| set.reads_arguments)
    }
}

pub fn refuse_locked() -> ! {
    raise(PgSqlErrorCode::ERRCODE_LOCK_NOT_AVAILABLE, "a table of the query is locked".to_owned(), None)
}
