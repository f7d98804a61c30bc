//! `ship.resync` and `ship.rows`, answered from a snapshot.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use shiprel::access::{self, DirtyKeys, Grant, PartialResync, PostgresChecks, SetName};
use shiprel::expr::Filter;
use shiprel::format;
use shiprel::protocol::rpc::{Inquiry, Resync, ResyncRefusal, Resynced, Subscription};

use super::condition::{Condition, Set};
use super::log::Log;
use super::query::Scope;
use super::shape::Shape;
use super::snapshot::Snapshot;

/// Small, so that a run also meets a grant that partial resyncs have worn out.
const SLACK: usize = 40;

impl Snapshot<'_> {
    pub fn resync(&self, log: &Log, Resync { identity, client, queries }: &Resync) -> Result<Resynced, ResyncRefusal> {
        let (user, mut grants) = (&identity.user, Vec::new());
        for (at, (subscription, inquiry)) in queries.iter().enumerate() {
            let scope = Scope::named(self.state.model, subscription, user)
                .map_err(|refusal| ResyncRefusal { query: Some(at), refusal: Some(refusal) })?;
            grants.push(self.grant(user, &scope, inquiry.as_ref()));
        }
        let progress = client.as_ref().map(|client| self.progress(log, user, client)).unwrap_or_default();
        Ok(Resynced { progress, grants, is_link_matched: false })
    }

    /// The rows of a query that was granted, as one encoded chunk.
    pub fn rows(&self, user: &str, subscription: &Subscription) -> Vec<u8> {
        let scope = Scope::named(self.state.model, subscription, user).expect("it was granted");
        let (shape, mut chunk) = (Shape::of(self.state.model, scope.relation), format::encode(&()));
        scope.rows(&self.state, user).iter().for_each(|row| format::append(&mut chunk, &shape.row(row)));
        chunk
    }

    fn grant(&self, user: &str, query: &Scope, inquiry: Option<&Inquiry>) -> (Grant, Option<PartialResync>) {
        let condition = Condition::of_scope(&self.state, user, query, SetName(0));
        let partial = partial_resync(&condition, inquiry);
        let relation = self.state.relation(query.relation);
        let filter = match &partial {
            Some(PartialResync { link_column, values, .. }) => {
                Filter::among(*link_column, values).and(&condition.filter)
            }
            None => condition.filter.clone(),
        };
        let has_checks = !condition.topics.is_empty();
        let scope = access::Scope {
            cells: None,
            shape: condition.shape.id,
            filter,
            columns: relation.synced.iter().map(|at| relation.columns[*at].name.clone()).collect(),
            key: condition.shape.cells(&relation.key),
            postgres_checks: has_checks
                .then(|| PostgresChecks { context: Sha256::digest(user).into(), topics: condition.topics.clone() }),
        };
        let answers = match inquiry {
            Some(Inquiry::Questions(questions)) if questions.tag == scope.tag() => {
                questions.all.iter().map(|question| condition.has_topic(&question.topic)).collect()
            }
            _ => Vec::new(),
        };
        let slack = if condition.sets.iter().all(Set::is_simple) { SLACK } else { 0 };
        (
            Grant {
                scope: Arc::new(scope),
                dependencies: condition.dependencies(),
                slack,
                answers,
                room: None,
                reads_claims: false,
                expires: None,
                delivery: access::Delivery::Scope,
            },
            partial,
        )
    }
}

/// Nothing, unless all the dirty keys come down to one column.
fn partial_resync(condition: &Condition, inquiry: Option<&Inquiry>) -> Option<PartialResync> {
    let Some(Inquiry::DirtyKeys(DirtyKeys::Values(dirty))) = inquiry else { return None };
    let mut partial = PartialResync { link_column: condition.sets.first()?.cells[0], ..PartialResync::default() };
    for set in &condition.sets {
        let keys = set.dirty_keys(dirty);
        if !keys.is_empty() {
            (partial.values.is_empty() || partial.link_column == set.cells[0]).then_some(())?;
            partial.link_column = set.cells[0];
            partial.values.extend(keys);
        }
    }
    partial.rows = condition.all_rows().filter(|row| partial.values.contains(&row[partial.link_column])).collect();
    Some(partial)
}
