//! The routes of one shape, by the values that their rows must have.

use std::collections::{BTreeSet, HashMap};

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::Value;
use shiprel::expr::{Anchor, Filter};
use shiprel::log::commit::Change;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RouteId(pub(super) u64);

/// Maps that are keyed by users' values keep the default hasher, which they cannot flood.
#[derive(Default)]
pub struct Index {
    anchored: FxHashMap<usize, HashMap<Value, FxHashSet<Family>>>,
    /// These are tried on every row.
    loose: FxHashSet<Family>,
    families: FxHashMap<Family, Entry>,
}

/// A route, and those that partial resyncs have made of it. They share their place in the index, so a partial resync
/// adds only its new values there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Family(RouteId);

struct Entry {
    routes: Vec<RouteId>,
    /// Every row of those routes has one. With none, they are loose.
    anchors: Option<BTreeSet<Anchor>>,
}

impl Index {
    pub fn add(&mut self, route: RouteId, filter: &Filter, similar: Option<Family>) -> Family {
        if let Some(family) = similar.filter(|&family| self.adopt(family, route, filter).is_some()) {
            return family;
        }
        let family = Family(route);
        // Many queries of one tenant are told apart by their own columns, and many tenants by their access.
        let crowd = |(cell, value): &Anchor| self.anchored.get(cell)?.get(value).map(FxHashSet::len);
        let anchors = filter.anchors().into_iter().min_by_key(|way| way.iter().filter_map(crowd).max());
        match &anchors {
            Some(anchors) => anchors.iter().for_each(|anchor| self.anchor(anchor.clone(), family)),
            None => drop(self.loose.insert(family)),
        }
        self.families.insert(family, Entry { routes: vec![route], anchors });
        family
    }

    pub fn remove(&mut self, route: RouteId, family: Family) {
        let Some(Entry { routes, anchors }) = self.families.get_mut(&family) else { return };
        routes.retain(|other| *other != route);
        if !routes.is_empty() {
            return;
        }
        for (cell, value) in anchors.take().into_iter().flatten() {
            let by_value = self.anchored.entry(cell).or_default();
            if by_value.get_mut(&value).is_some_and(|all| all.remove(&family) && all.is_empty()) {
                by_value.remove(&value);
            }
        }
        self.loose.remove(&family);
        self.families.remove(&family);
    }

    /// Adds each route that either image of the row may match, at least once.
    pub fn find(&self, change: &Change, found: &mut Vec<RouteId>) {
        let routes = |family: &Family| &self.families[family].routes;
        found.extend(self.loose.iter().flat_map(routes));
        for (&cell, by_value) in &self.anchored {
            let [old, new] = [&change.old, &change.new].map(|row| row.as_ref().and_then(|row| row.get(cell)));
            let values = old.into_iter().chain(new.filter(|_| new != old));
            found.extend(values.filter_map(|value| by_value.get(value)).flatten().flat_map(routes));
        }
    }

    /// Unless the route needs less than half of the family's anchors, which keeps a family from only ever growing.
    fn adopt(&mut self, family: Family, route: RouteId, filter: &Filter) -> Option<()> {
        let Entry { routes, anchors } = self.families.get_mut(&family)?;
        let anchors = anchors.as_mut()?;
        let needed = filter.anchors_in(&[anchors.first()?.0, anchors.last()?.0])?;
        let new: Vec<_> = needed.difference(anchors).cloned().collect();
        (2 * (needed.len() - new.len()) >= anchors.len()).then_some(())?;
        routes.push(route);
        anchors.extend(new.iter().cloned());
        new.into_iter().for_each(|anchor| self.anchor(anchor, family));
        Some(())
    }

    fn anchor(&mut self, (cell, value): Anchor, family: Family) {
        self.anchored.entry(cell).or_default().entry(value).or_default().insert(family);
    }
}
