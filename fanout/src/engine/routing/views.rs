//! The views of all streams, and which of them a change concerns.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::Value;
use shiprel::access::Dependency;
use shiprel::log::commit::Change;
use shiprel::log::fact::ShapeId;
use shiprel::view::{Link, Plan, Selection, View};

use super::index::RouteId;
use super::routes::Routes;
use crate::engine::limits::budget::{Account, Charge};
use crate::engine::output::view::SentView;
use crate::engine::stream_id::Member;

/// It outlasts a query that another replaces, so a longer window takes over the routes of the shorter one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ViewId(u64);

#[derive(Default)]
pub struct Views {
    all: FxHashMap<ViewId, RoutedView>,
    /// For a view's own rows, and for the rows that its relations read.
    filters: Routes<Dependency, ViewId>,
    /// For included rows: the views and their levels, by the value that a row must have in a cell.
    links: FxHashMap<ShapeId, FxHashMap<usize, HashMap<Value, Linked>>>,
    next: u64,
}

type Linked = FxHashSet<(ViewId, usize)>;

pub struct RoutedView {
    pub member: Member,
    pub sent: SentView,
    routes: Vec<RouteId>,
    charge: Charge,
}

impl Views {
    pub fn get(&self, id: ViewId) -> &RoutedView {
        &self.all[&id]
    }

    pub fn iter(&self) -> impl Iterator<Item = &RoutedView> {
        self.all.values()
    }

    /// Routes to `sent`, in place of the view `old`.
    pub fn set(&mut self, old: Option<ViewId>, member: Member, sent: SentView, account: &Account) -> ViewId {
        let id = old.unwrap_or_else(|| {
            self.next += 1;
            ViewId(self.next)
        });
        let old = self.all.remove(&id);
        self.relink(id, old.as_ref().map(|old| &old.sent.view), Some(&sent.view));
        let routes = match old {
            Some(old) if Arc::ptr_eq(old.sent.view.plan(), sent.view.plan()) => old.routes,
            old => {
                let add = |filter| self.filters.add(&Arc::new(filter), id, None, account);
                let routes: Vec<_> = filters(sent.view.plan()).map(add).collect();
                let dropped = old.into_iter().flat_map(|old| old.routes).filter(|route| !routes.contains(route));
                dropped.for_each(|route| self.filters.remove(route, &id));
                routes
            }
        };
        let charge = account.overdraw(sent.view.size_bytes());
        self.all.insert(id, RoutedView { member, sent, routes, charge });
        id
    }

    /// Whether the view's user has room for it to become `next`.
    pub fn reserve(&mut self, id: ViewId, next: &SentView, limit_bytes: usize) -> bool {
        let size_bytes = next.view.size_bytes();
        size_bytes <= limit_bytes && self.all.get_mut(&id).is_some_and(|view| view.charge.resize(size_bytes).is_ok())
    }

    /// `next` has the same plan.
    pub fn advance(&mut self, id: ViewId, next: SentView) {
        let Some(view) = self.all.get_mut(&id) else { return };
        let old = std::mem::replace(&mut view.sent, next.clone());
        self.relink(id, Some(&old.view), Some(&next.view));
    }

    pub fn remove(&mut self, id: ViewId) {
        let Some(RoutedView { sent, routes, .. }) = self.all.remove(&id) else { return };
        self.relink(id, Some(&sent.view), None);
        routes.into_iter().for_each(|route| self.filters.remove(route, &id));
    }

    /// For each view that `is_wanted`, the positions of the changes that concern it, up to one more than `most`.
    pub fn concerned(
        &self,
        changes: &[Change],
        most: usize,
        is_wanted: impl Fn(&RoutedView) -> bool,
    ) -> BTreeMap<ViewId, Vec<usize>> {
        let (mut concerned, mut routes) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (at, change) in changes.iter().enumerate().filter(|_| !self.all.is_empty()) {
            self.filters.candidates(change, &mut routes);
            let routes = routes.iter().map(|&route| &self.filters[route]);
            // Under load most streams are waiting for a resync, and their filters need not be tested.
            let routes = routes.filter(|route| route.members.iter().any(|id| is_wanted(&self.all[id])));
            let matched = routes.filter(|route| route.key.is_affected_by(change)).flat_map(|route| &route.members);
            let linked = self.links.get(&change.shape).into_iter().flatten().flat_map(|(&cell, by_value)| {
                change.images().filter_map(move |row| by_value.get(row.get(cell)?)).flatten().map(|(id, _)| id)
            });
            for id in matched.chain(linked) {
                let view = &self.all[id];
                let is_done = |found: &Vec<usize>| found.last() == Some(&at) || found.len() > most;
                if is_wanted(view) && !concerned.get(id).is_some_and(is_done) && view.sent.view.concerns(change) {
                    concerned.entry(*id).or_default().push(at);
                }
            }
        }
        concerned
    }

    fn relink(&mut self, id: ViewId, old: Option<&View>, new: Option<&View>) {
        View::compare_links(old, new, |Link { level, shape, cell, value }, is_new| {
            let by_value = self.links.entry(shape).or_default().entry(cell).or_default();
            if is_new {
                by_value.entry(value.clone()).or_default().insert((id, level));
            } else if by_value.get_mut(value).is_some_and(|linked| linked.remove(&(id, level)) && linked.is_empty()) {
                by_value.remove(value);
            }
        });
    }
}

fn filters(plan: &Plan) -> impl Iterator<Item = Dependency> {
    let of =
        |rows: &Selection, cells| Dependency { shape: rows.shape, cells, guard: rows.filter.loosened(), yields: None };
    let selections = plan.selections();
    let own = of(selections[0], None);
    let relations = selections.into_iter().flat_map(Selection::relations);
    relations.map(move |it| of(&it.rows, Some([it.rows.cells(), vec![it.theirs]].concat()))).chain([own])
}
