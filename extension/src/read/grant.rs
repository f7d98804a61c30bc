//! Binds a live query for one identity: its scope, and what would change that.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use shiprel::access::{Access, Delivery, Dependency, Grant, PartialResync, PostgresChecks, Scope};
use shiprel::expr::Filter;
use shiprel::protocol::rpc::{Identity, Inquiry, Questions, Subscription};
use shiprel::value::json;
use shiprel::{Expr, Value, format};

use super::binding::Binding;
use super::dirty_keys::DirtyPart;
use super::postgres_check::Test;
use super::prepared::Prepared;
use super::sets::Lister;
use super::{dependencies, snapshot};
use crate::compile::query::plan::LiveQuery;
use crate::pg::statement::Argument;

const LEAST_SLACK: usize = 256;
/// A query that pins more topics than this has Postgres check them one by one, as rows bring them.
const MAX_PINNED_TOPICS: usize = 256;

/// Serves the queries of one resync, as its identity.
pub struct Grantor<'a> {
    identity: &'a Identity,
    lister: Lister,
    /// What is left for the rows of partial resyncs.
    budget_bytes: &'a mut usize,
    pub is_link_matched: bool,
}

impl<'a> Grantor<'a> {
    pub fn new(identity: &'a Identity, budget_bytes: &'a mut usize) -> Self {
        Self { identity, lister: Lister::default(), budget_bytes, is_link_matched: false }
    }

    pub fn answer(&mut self, subscription: &Subscription, inquiry: Option<&Inquiry>) -> (Grant, Option<PartialResync>) {
        let query = Prepared::of(subscription);
        query.lock();
        let datums = query.signature.parse(&subscription.call.args);
        if let (Some(Inquiry::DirtyKeys(dirty_keys)), Some(tracer)) = (inquiry, &query.tracer)
            && let Some(part) = tracer.trace(dirty_keys, &query.plan.shape, &datums, self.budget_bytes)
            && let grant = self.grant(&subscription.call.name, &query, &datums, Some(&part))
            && grant.scope.postgres_checks.is_none()
        {
            return (grant, Some(part.partial_resync));
        }
        let mut grant = self.grant(&subscription.call.name, &query, &datums, None);
        if let Some(Inquiry::Questions(Questions { tag, all })) = inquiry
            && *tag == grant.scope.tag()
        {
            grant.answers = all
                .iter()
                .map(|question| query.postgres_checks[question.postgres_check].holds(&question.topic))
                .collect();
        }
        (grant, None)
    }

    fn grant(&mut self, name: &str, query: &Prepared, datums: &[Argument], part: Option<&DirtyPart>) -> Grant {
        let LiveQuery { predicate, shape, key, access, .. } = &query.plan;
        let binding = Binding::read(query, datums, part, &mut self.lister);
        let wanted = &binding.wanted;

        let topics: Vec<Vec<_>> = access
            .postgres_checks
            .iter()
            .map(|check| check.test.columns.iter().map(|(name, _)| shape.cell(name)).collect())
            .collect();
        let filter = wanted.and(&Filter::bind(&access.rule, &mut |input| match *input {
            Expr::PostgresCheck(check) => {
                checked_now(&query.postgres_checks[check], &topics[check], wanted).unwrap_or(Expr::PostgresCheck(check))
            }
            _ => binding.fill_rule(input, shape),
        }));
        let scope = Scope {
            shape: shape.id,
            postgres_checks: filter.postgres_checks().then(|| PostgresChecks { context: self.context(access), topics }),
            filter,
            columns: shape.columns[..shape.synced].to_vec(),
            cells: None,
            key: key.iter().map(|name| shape.cell(name)).collect(),
        };
        if self.identity.is_guest() && !self.is_link_matched {
            self.is_link_matched =
                binding.inputs.has_members(&access.sets) || snapshot::has_rows(query, datums, &scope.filter);
        }
        let mut dependencies = dependencies::of(query, &binding, part, &scope);

        // A share link does not reveal who the members are.
        let room = query.room.as_ref().filter(|_| self.identity.share.is_none()).and_then(|keys| {
            // The room is found anew whenever a row comes or goes.
            let read = predicate.columns().into_iter().chain(access.topic()).chain(key.iter().map(String::as_str));
            let guard = if scope.postgres_checks.is_some() { wanted } else { &scope.filter }.clone();
            let cells = Some(read.map(|name| shape.cell(name)).collect());
            dependencies.push(Dependency { shape: shape.id, cells, guard, yields: None });
            let [key] = &keys.read(datums)[..] else { return None };
            Some(format!("{} {name}", json::array_text(key)))
        });
        // The larger a grant is, the more partial resyncs it takes for a whole one to be worth its cost.
        let size = scope.filter.size() + dependencies.iter().map(|dependency| dependency.guard.size()).sum::<usize>();
        let dependencies = dependencies.into_iter().map(Arc::new).collect();
        Grant {
            scope: Arc::new(scope),
            dependencies,
            slack: LEAST_SLACK + size / 4,
            answers: Vec::new(),
            room,
            reads_claims: query.plan.access.reads_claims,
            expires: None,
            delivery: Delivery::Scope,
        }
    }

    fn context(&self, access: &Access) -> [u8; 32] {
        let tests: Vec<_> = access.postgres_checks.iter().map(|check| (&check.test.columns, &check.test.sql)).collect();
        Sha256::digest(format::encode(&(self.identity, tests))).into()
    }
}

/// If the query pins every cell that a Postgres check reads, the topics for which it holds. The scope then
/// needs no more answers, and users who got the same ones share it.
fn checked_now(test: &Test, cells: &[usize], wanted: &Filter) -> Option<Expr> {
    let mut topics = vec![Vec::new()];
    for &cell in cells {
        // A policy can tell 1.0 from 1.00, and a pin admits both.
        let has_one_spelling = |value: &Value| !matches!(value, Value::Numeric(_) | Value::Real(_) | Value::Float(_));
        let pins = wanted.pins(cell).filter(|pins| pins.iter().all(has_one_spelling))?;
        (topics.len() * pins.len() <= MAX_PINNED_TOPICS).then_some(())?;
        let longer = |topic: &Vec<Value>| {
            pins.iter().map(|pin| [&topic[..], std::slice::from_ref(pin)].concat()).collect::<Vec<_>>()
        };
        topics = topics.iter().flat_map(longer).collect();
    }
    let is_topic = |topic: Vec<Value>| {
        Expr::And(cells.iter().zip(topic).map(|(&cell, value)| Filter::among(cell, &[value].into()).into()).collect())
    };
    Some(Expr::Or(topics.into_iter().filter(|topic| test.holds(&json::array_text(topic))).map(is_topic).collect()))
}
