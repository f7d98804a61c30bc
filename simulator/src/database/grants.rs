//! `ship.resync` and `ship.rows`, answered from a snapshot.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use shiprel::access::{self, Delivery, DirtyKeys, Grant, PartialResync, PostgresChecks, SetName};
use shiprel::expr::Filter;
use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::manifest::SortTerm;
use shiprel::model::Model;
use shiprel::protocol::rpc::{Inquiry, Resync, ResyncRefusal, Resynced, Subscription};
use shiprel::value::Type;
use shiprel::view::{Level, Plan, Selection, SortCell};

use super::condition::{Condition, Set};
use super::declared::Output;
use super::layout::{grant, layout};
use super::log::Log;
use super::query::{Bound, Scope, Tie};
use super::shape::Shape;
use super::snapshot::Snapshot;
use super::totals;

/// Small, so that a run also meets a grant that partial resyncs have worn out.
const SLACK: usize = 40;

impl Snapshot<'_> {
    pub fn resync(&self, log: &Log, Resync { identity, client, queries }: &Resync) -> Result<Resynced, ResyncRefusal> {
        let (user, mut grants) = (&identity.user, Vec::new());
        for (at, (subscription, inquiry)) in queries.iter().enumerate() {
            let granted = self.grant(user, subscription, inquiry.as_ref());
            grants.push(granted.map_err(|refusal| ResyncRefusal { query: Some(at), refusal: Some(refusal) })?);
        }
        let progress = client.as_ref().map(|client| self.progress(log, user, client)).unwrap_or_default();
        Ok(Resynced { progress, grants, is_link_matched: false })
    }

    /// The rows of a query that was granted, as one encoded chunk.
    pub fn rows(&self, user: &str, Subscription { call, include }: &Subscription) -> Vec<u8> {
        let query = Bound::named(self.state.model, call, user).expect("it was granted");
        let scope = query.at(include.as_deref()).expect("it was granted");
        let (shape, mut chunk) = (Shape::of(self.state.model, scope.relation), format::encode(&()));
        scope.rows(&self.state, user).iter().for_each(|row| format::append(&mut chunk, &shape.row(row)));
        chunk
    }

    fn grant(
        &self,
        user: &str,
        Subscription { call, include }: &Subscription,
        inquiry: Option<&Inquiry>,
    ) -> Result<(Grant, Option<PartialResync>), Refusal> {
        let query = Bound::named(self.state.model, call, user)?;
        if let Output::Refreshed(refreshed) = query.output {
            return Ok((self.grant_refresh(user, call, &query, refreshed, include.as_deref())?, None));
        }
        let scope = query.at(include.as_deref())?;
        let is_view = matches!(query.output, Output::Totals(_))
            || chain(scope).iter().any(|scope| scope.limit.is_some() || !scope.related.is_empty());
        Ok(if is_view {
            (self.grant_view(user, &query, scope), None)
        } else {
            self.grant_scope(user, &query, scope, inquiry)
        })
    }

    fn grant_scope(
        &self,
        user: &str,
        query: &Bound,
        scope: &Scope,
        inquiry: Option<&Inquiry>,
    ) -> (Grant, Option<PartialResync>) {
        let condition = Condition::of_scope(&self.state, user, scope, SetName(0));
        let partial = partial_resync(&condition, inquiry);
        let filter = match &partial {
            Some(PartialResync { link_column, values, .. }) => {
                Filter::among(*link_column, values).and(&condition.filter)
            }
            None => condition.filter.clone(),
        };
        let has_checks = !condition.topics.is_empty();
        let postgres_checks = has_checks
            .then(|| PostgresChecks { context: Sha256::digest(user).into(), topics: condition.topics.clone() });
        let scope = access::Scope { filter, postgres_checks, ..layout(self.state.model, query, scope) };
        let answers = match inquiry {
            Some(Inquiry::Questions(questions)) if questions.tag == scope.tag() => {
                questions.all.iter().map(|question| condition.has_topic(&question.topic)).collect()
            }
            _ => Vec::new(),
        };
        let slack = if condition.sets.iter().all(Set::is_simple) { SLACK } else { 0 };
        (Grant { slack, answers, ..grant(scope, condition.dependencies(), Delivery::Scope) }, partial)
    }

    fn grant_view(&self, user: &str, query: &Bound, scope: &Scope) -> Grant {
        let (model, mut dependencies) = (self.state.model, Vec::new());
        let mut select = |scope: &Scope| {
            let condition = Condition::of_selection(&self.state, user, scope, SetName(0));
            dependencies.extend(condition.dependencies());
            condition.selection()
        };
        let (layout, plan) = match query.output {
            Output::Totals(aggregate) => {
                let plan = totals::plan(model, query, aggregate, Some(select(scope)));
                let columns = aggregate.totals.iter().map(|(field, _)| field.name.clone()).collect();
                (access::Scope { columns, key: plan.key(), ..layout(model, query, scope) }, Plan::Totals(plan))
            }
            _ => {
                let levels = chain(scope).into_iter().map(|scope| level(model, query, scope, select(scope)));
                (layout(model, query, scope), Plan::Rows(levels.collect()))
            }
        };
        grant(layout, dependencies, Delivery::View(Arc::new(plan)))
    }
}

/// The scopes from the query's own to this one.
fn chain<'a, 'm>(scope: &'a Scope<'m>) -> Vec<&'a Scope<'m>> {
    let before = scope.link.iter().flat_map(|link| chain(&link.scope));
    before.chain([scope]).collect()
}

fn level(model: &Model, query: &Bound, scope: &Scope, selection: Selection) -> Level {
    let (relation, shape) = (&model.relations[scope.relation], Shape::of(model, scope.relation));
    let sort_cell = |SortTerm { column, descending, nulls_first }| {
        let at = relation.position(&column).expect("an order's columns exist");
        let labels = if let Type::Enum { labels, .. } = &relation.columns[at].ty { Some(labels.clone()) } else { None };
        SortCell { cell: shape.cell(at), descending, nulls_first, labels }
    };
    let link_cells = |link: &Tie| (Shape::of(model, link.scope.relation).cell(link.there[0]), shape.cell(link.here[0]));
    let links = query.scopes.iter().filter_map(|step| step.link.as_ref());
    let outgoing = links.filter(|link| link.scope.include == scope.include).map(|link| shape.cell(link.there[0]));
    Level {
        include: scope.include.map(str::to_owned),
        selection,
        link: scope.link.as_ref().map(link_cells),
        outgoing: outgoing.collect(),
        key: shape.cells(&relation.key),
        order: scope.limit.iter().flat_map(|_| scope.total_order(model)).map(sort_cell).collect(),
        limit: scope.limit,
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
