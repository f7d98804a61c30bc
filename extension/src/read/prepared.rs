//! A live query's statements, planned for one role.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Oid};
use shiprel::protocol::rpc::Subscription;

use super::dirty_keys::Tracer;
use super::postgres_check::Test;
use super::search::Search;
use super::sets::Sets;
use crate::compile::query;
use crate::compile::query::plan::LiveQuery;
use crate::pg::cache::{Cache, cache};
use crate::pg::error::raise;
use crate::pg::session::current_role;
use crate::pg::statement::Statement;
use crate::request::arguments::Signature;

cache!(static QUERIES: Cache<(String, Option<String>, Oid), Prepared>);

pub struct Prepared {
    pub plan: LiveQuery,
    pub signature: Signature,
    pub rows: Statement,
    pub room: Option<Statement>,
    pub sets: Sets,
    /// Its rows by their keys: those that the caller may read, and all of them.
    pub by_key: Option<(Search, Search)>,
    pub postgres_checks: Vec<Test>,
    pub tracer: Option<Tracer>,
}

impl Prepared {
    /// For the current role.
    pub fn of(Subscription { call, include }: &Subscription) -> Rc<Self> {
        let role = current_role();
        let prepare = || {
            let mut plan = query::live_query(&call.name, include.as_deref(), role);
            let signature = Signature::new(&call.name, std::mem::take(&mut plan.parameters));
            let topics = plan.indexed_topics.iter().map(|(_, array)| *array);
            let rows = Statement::new(&plan.sql, signature.types().into_iter().chain(topics).collect());
            let room = plan.room_sql.as_ref().map(|sql| Statement::new(sql, signature.types()));
            let sets = Sets::new(&plan.access.sets, &signature);
            let by_key =
                plan.access.by_key.as_ref().and_then(|it| Some((Search::new(&it.by_member), Search::by_key(it)?)));
            let postgres_checks = plan.access.postgres_checks.iter().map(|check| Test::new(&check.test)).collect();
            let tracer = plan.lineage.take().map(|lineage| Tracer::new(lineage, &signature));
            let relations = plan.relations.clone();
            (Self { plan, signature, rows, room, sets, by_key, postgres_checks, tracer }, relations)
        };
        QUERIES.with(|all| all.get((call.name.clone(), include.clone(), role), prepare))
    }

    /// Locks its table without waiting. An error while its rows are read would end the transaction for every resync.
    pub fn lock(&self) {
        let LiveQuery { shape, watched, .. } = &self.plan;
        let (table, _) = watched.iter().find(|(_, other)| other.id == shape.id).expect("it watches its own table");
        // SAFETY: the lock ends with the transaction.
        if !unsafe { pg_sys::ConditionalLockRelationOid(table.0.into(), pg_sys::AccessShareLock as _) } {
            refuse_locked();
        }
    }

    /// Whether it is a step of an include.
    pub fn is_included(&self) -> bool {
        self.plan.access.sets.iter().any(|set| set.reads_arguments)
    }
}

pub fn refuse_locked() -> ! {
    raise(PgSqlErrorCode::ERRCODE_LOCK_NOT_AVAILABLE, "a table of the query is locked".to_owned(), None)
}
