//! A live query's statements, planned for one role.

use std::rc::Rc;

use pgrx::pg_sys::Oid;
use shiprel::manifest::Strategy;
use shiprel::protocol::rpc::Subscription;

use super::access::dirty_keys::Tracer;
use super::access::selector::PreparedSelector;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::query;
use crate::compile::query::live::Live;
use crate::compile::query::plan::{LiveQuery, Step};
use crate::pg::cache::{Cache, cache};
use crate::pg::problem::or_raise;
use crate::pg::session::current_role;
use crate::pg::statement::Statement;
use crate::request::arguments::Signature;

cache!(static QUERIES: Cache<(String, Option<String>, Oid), Prepared>);
cache!(static STRATEGIES: Cache<(String, Oid), Strategy>);

/// Raises an error if there is no such live query, or the current role may not call it.
pub fn strategy(name: &str) -> Strategy {
    let role = current_role();
    let compile = || {
        let (catalog, declaration) = (Catalog::locking(), or_raise(Declaration::callable(Purpose::Live, name, role)));
        (or_raise(Live::of(&catalog, &declaration)).strategy(), catalog.relations())
    };
    *STRATEGIES.with(|all| all.get((name.to_owned(), role), compile))
}

/// One subscription to a query whose strategy is `rows` or `window`.
pub struct Prepared {
    pub plan: LiveQuery,
    pub signature: Signature,
    pub rows: Statement,
    pub room: Option<Statement>,
    pub steps: Vec<(Step, PreparedSelector)>,
    included: Option<PreparedSelector>,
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
            let prepared = |selector| PreparedSelector::new(selector, &signature);
            let steps = plan.steps.drain(..).map(|(step, selector)| (step, prepared(selector))).collect();
            let included = plan.included.take().map(prepared);
            let tracer = plan.lineage.take().map(|lineage| Tracer::new(lineage, &signature));
            let relations = plan.relations.clone();
            (Self { plan, signature, rows, room, steps, included, tracer }, relations)
        };
        QUERIES.with(|all| all.get((call.name.clone(), include.clone(), role), prepare))
    }

    /// The one that its scope is made from.
    pub fn selector(&self) -> &PreparedSelector {
        self.included.as_ref().unwrap_or(&self.steps[0].1)
    }
}
