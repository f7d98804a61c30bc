//! Grants a live query to one identity: as a scope if one filter can keep it current, and otherwise as a view.

use std::collections::HashMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use shiprel::access::{Delivery, Dependency, Grant, PartialResync, PostgresChecks, Scope};
use shiprel::manifest::Strategy;
use shiprel::protocol::rpc::{Call, Identity, Inquiry, Questions, Subscription};
use shiprel::value::json;
use shiprel::view::{Level, Plan};
use shiprel::{Expr, format};

use super::access::binder::{Binder, Caller, Collected};
use super::access::binding::{Binding, Inputs};
use super::access::selector::PreparedSelector;
use super::access::sets::{Lister, MAX_LISTED};
use super::prepared::{Prepared, strategy};
use super::{refresh, snapshot, totals};
use crate::compile::access::selector::Selector;
use crate::pg::problem::or_raise;

/// A scope may list sets that are this many times as large as its result.
const SETS_PER_ROW: usize = 4;

/// Serves the queries of one resync, as its identity.
pub struct Grantor<'a> {
    pub caller: Caller<'a>,
    /// What is left for the rows of partial resyncs.
    budget_bytes: &'a mut usize,
    bound: Bound,
}

/// The levels that the views of the latest call have bound. The view of an include goes on from the step before.
#[derive(Default)]
struct Bound {
    call: Option<Call>,
    by_path: HashMap<Option<String>, (Vec<Level>, Collected)>,
}

impl<'a> Grantor<'a> {
    pub fn new(identity: &'a Identity, budget_bytes: &'a mut usize) -> Self {
        let caller = Caller { identity, lister: Lister::default(), is_link_matched: false };
        Self { caller, budget_bytes, bound: Bound::default() }
    }

    pub fn answer(&mut self, subscription: &Subscription, inquiry: Option<&Inquiry>) -> (Grant, Option<PartialResync>) {
        match strategy(&subscription.call.name) {
            Strategy::Aggregate => (totals::grant(subscription, &mut self.caller), None),
            Strategy::Refresh => (refresh::grant(subscription, &mut self.caller), None),
            Strategy::Rows | Strategy::Window => self.rows(subscription, inquiry),
        }
    }

    fn rows(&mut self, subscription: &Subscription, inquiry: Option<&Inquiry>) -> (Grant, Option<PartialResync>) {
        let (query, name) = (Prepared::of(subscription), &subscription.call.name);
        let selector = query.selector();
        selector.lock();
        let datums = query.signature.parse(&subscription.call.args);
        let mut binder = Binder::new(&mut self.caller, &query.signature, &datums);
        if needs_view(&query, &binder) {
            return (view(&subscription.call, &query, binder, &mut self.bound), None);
        }
        if let (Some(Inquiry::DirtyKeys(dirty_keys)), Some(tracer)) = (inquiry, &query.tracer)
            && let Some(part) = tracer.trace(dirty_keys, &query.plan.shape, &datums, self.budget_bytes)
        {
            let binding = binder.binding(selector, Some(&part));
            let grant = scope(name, &query, binder, binding, MAX_LISTED);
            if grant.scope.postgres_checks.is_none() {
                return (grant, Some(part.partial_resync));
            }
            binder = Binder::new(&mut self.caller, &query.signature, &datums);
        }
        let binding = binder.binding(selector, None);
        let Some(most) = most_to_list(&query, &mut binder, &binding) else {
            return (view(&subscription.call, &query, binder, &mut self.bound), None);
        };
        let mut grant = scope(name, &query, binder, binding, most);
        if let Some(Inquiry::Questions(Questions { tag, all })) = inquiry
            && *tag == grant.scope.tag()
        {
            grant.answers = all
                .iter()
                .map(|question| selector.postgres_checks[question.postgres_check].holds(&question.topic))
                .collect();
        }
        (grant, None)
    }
}

/// A scope that held the time would get a new tag whenever it expired, and a hidden row can make it expire.
fn needs_view(query: &Prepared, binder: &Binder) -> bool {
    query.steps.iter().any(|(step, selector)| {
        let Selector { predicate, shape, .. } = &selector.plan;
        let is_related = || {
            let wanted = Inputs::of(&binder.arguments).bind(predicate, shape);
            wanted.expr().contains(|part| matches!(part, Expr::Related(_)))
        };
        or_raise(step.source.bound_limit(&binder.arguments)).is_some()
            || selector.plan.is_timed()
            || (!selector.related.is_empty() && is_related())
    })
}

/// A size that the sets of a scope fit in. Nothing, if they are far larger than its result, which a view then gives at
/// less cost. Both are read a step at a time, so that finding out costs no more than the smaller does.
fn most_to_list(query: &Prepared, binder: &mut Binder, binding: &Binding) -> Option<usize> {
    if query.plan.needs_sets {
        return Some(usize::MAX);
    }
    let (sets, selector, mut most) = (binding.whole_sets(), binding.selector, MAX_LISTED);
    while !sets.iter().all(|&set| binder.caller.lister.fits(&selector.sets, set, most)) {
        let has_rows = |selector: &PreparedSelector| selector.has_rows(binder.datums, most / SETS_PER_ROW);
        (has_rows(&query.steps[0].1) || (selector.is_included() && has_rows(selector))).then_some(())?;
        most *= SETS_PER_ROW;
    }
    Some(most)
}

fn scope(name: &str, query: &Prepared, mut binder: Binder, binding: Binding, most: usize) -> Grant {
    let plan @ Selector { predicate, shape, key, access, .. } = &query.selector().plan;
    let lineage = query.tracer.as_ref().map(|tracer| &tracer.lineage);
    let (wanted, readable) = binder.filters(binding, &access.rule, most, lineage);
    let filter = wanted.and(&readable);
    let postgres_checks = filter.postgres_checks().then(|| {
        let tests: Vec<_> = access.postgres_checks.iter().map(|check| (&check.test.columns, &check.test.sql)).collect();
        let topics = (0..tests.len()).map(|check| plan.topic(check)).collect();
        PostgresChecks { context: Sha256::digest(format::encode(&(binder.caller.identity, tests))).into(), topics }
    });
    binder.caller.match_link(|| snapshot::has_rows(query, binder.datums, &filter));
    let room = room(name, query, &mut binder, || {
        let read = predicate.columns().into_iter().chain(access.topic()).chain(key.iter().map(String::as_str));
        let guard = if postgres_checks.is_some() { wanted } else { filter.clone() };
        vec![Dependency {
            shape: shape.id,
            cells: Some(read.map(|name| shape.cell(name)).collect()),
            guard,
            yields: None,
        }]
    });
    let scope = Scope { filter, postgres_checks, ..query.plan.layout.clone() };
    Grant { room, ..binder.grant(scope, Delivery::Scope) }
}

fn view(call: &Call, query: &Prepared, mut binder: Binder, bound: &mut Bound) -> Grant {
    if bound.call.as_ref() != Some(call) {
        *bound = Bound { call: Some(call.clone()), by_path: HashMap::new() };
    }
    let known = query.steps.iter().rev().find_map(|(step, _)| bound.by_path.get(&step.include));
    // The query may have been declared anew in between.
    let links_alike = |levels: &[Level]| levels.iter().zip(&query.steps).all(|(a, (b, _))| a.outgoing == b.outgoing);
    let mut levels;
    (levels, binder.collected) = known.filter(|(levels, _)| links_alike(levels)).cloned().unwrap_or_default();
    for (step, selector) in &query.steps[levels.len()..] {
        let Selector { shape, key, .. } = &selector.plan;
        let limit = or_raise(step.source.bound_limit(&binder.arguments));
        levels.push(Level {
            include: step.include.clone(),
            selection: if step.link.is_some() { binder.linked_selection(selector) } else { binder.selection(selector) },
            link: step.link,
            outgoing: step.outgoing.clone(),
            key: key.iter().map(|name| shape.cell(name)).collect(),
            order: if limit.is_some() { step.order.clone() } else { Vec::new() },
            limit,
        });
        if !step.outgoing.is_empty() {
            bound.by_path.insert(step.include.clone(), (levels.clone(), binder.collected.clone()));
        }
    }
    let room = room(&call.name, query, &mut binder, || {
        let mut all = Dependency::on(&levels[0].selection);
        all[0].cells.iter_mut().for_each(|cells| cells.extend(&levels[0].key));
        all
    });
    Grant { room, ..binder.grant(query.plan.layout.clone(), Delivery::View(Arc::new(Plan::Rows(levels)))) }
}

/// The room is found anew whenever a row comes or goes, which is what `changes` are.
fn room(
    name: &str,
    query: &Prepared,
    binder: &mut Binder,
    changes: impl FnOnce() -> Vec<Dependency>,
) -> Option<String> {
    // A share link does not reveal who the members are.
    let keys = query.room.as_ref().filter(|_| binder.caller.identity.share.is_none())?;
    binder.collected.dependencies.extend(changes());
    let [key] = &keys.read(binder.datums)[..] else { return None };
    Some(format!("{} {name}", json::array_text(key)))
}
