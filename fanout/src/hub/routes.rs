//! Finds the filters that a row may match, at a cost that does not grow with the others.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::Value;
use shiprel::commit::Change;
use shiprel::fact::ShapeId;
use shiprel::filter::{Anchor, Filter};
use shiprel::rpc::{Scope, Tripwire};

pub trait Routed: Hash + Eq {
    fn shape(&self) -> ShapeId;
    fn filter(&self) -> &Filter;
}

impl Routed for Scope {
    fn shape(&self) -> ShapeId {
        self.shape
    }
    fn filter(&self) -> &Filter {
        &self.filter
    }
}

impl Routed for Tripwire {
    fn shape(&self) -> ShapeId {
        self.shape
    }
    fn filter(&self) -> &Filter {
        &self.guard
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RouteId(u64);

/// One key, everyone who holds it, and what they share.
pub struct Route<K, Member, Shared> {
    pub key: Arc<K>,
    pub members: FxHashSet<Member>,
    pub shared: Shared,
    /// With none, it is loose.
    anchors: Option<BTreeSet<Anchor>>,
}

/// Maps that are keyed by users' values keep the default hasher, which they cannot flood.
pub struct Routes<K, Member, Shared = ()> {
    routes: FxHashMap<RouteId, Route<K, Member, Shared>>,
    ids: HashMap<Arc<K>, RouteId>,
    shapes: FxHashMap<ShapeId, Index>,
    next: u64,
}

#[derive(Default)]
struct Index {
    anchored: FxHashMap<usize, HashMap<Value, FxHashSet<RouteId>>>,
    /// These are tried on every row.
    loose: FxHashSet<RouteId>,
}

impl<K, Member, Shared> Default for Routes<K, Member, Shared> {
    fn default() -> Self {
        Self { routes: FxHashMap::default(), ids: HashMap::new(), shapes: FxHashMap::default(), next: 0 }
    }
}

impl<K: Routed, Member: Hash + Eq, Shared: Default> Routes<K, Member, Shared> {
    pub fn add(&mut self, key: &Arc<K>, member: Member) -> RouteId {
        let id = self.ids.get(key).copied().unwrap_or_else(|| self.open(key.clone()));
        self[id].members.insert(member);
        id
    }

    pub fn remove(&mut self, id: RouteId, member: &Member) {
        let is_last =
            self.routes.get_mut(&id).is_some_and(|route| route.members.remove(member) && route.members.is_empty());
        if is_last {
            self.close(id);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Route<K, Member, Shared>> {
        self.routes.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Route<K, Member, Shared>> {
        self.routes.values_mut()
    }

    /// Replaces `found` with each route that either image of the row may match, once.
    pub fn candidates(&self, change: &Change, found: &mut Vec<RouteId>) {
        found.clear();
        let Some(index) = self.shapes.get(&change.shape) else { return };
        found.extend(&index.loose);
        for (&cell, by_value) in &index.anchored {
            let [old, new] = [&change.old, &change.new].map(|row| row.as_ref().and_then(|row| row.get(cell)));
            let values = old.into_iter().chain(new.filter(|_| new != old));
            found.extend(values.filter_map(|value| by_value.get(value)).flatten());
        }
        found.sort_unstable();
        found.dedup();
    }

    fn open(&mut self, key: Arc<K>) -> RouteId {
        self.next += 1;
        let id = RouteId(self.next);
        let index = self.shapes.entry(key.shape()).or_default();
        // Many queries of one tenant are told apart by their own columns, and many tenants by their access.
        let crowd = |(cell, value): &Anchor| index.anchored.get(cell)?.get(value).map(FxHashSet::len);
        let anchors = key.filter().anchors().into_iter().min_by_key(|way| way.iter().filter_map(crowd).max());
        match &anchors {
            Some(anchors) => {
                for (cell, value) in anchors.iter().cloned() {
                    index.anchored.entry(cell).or_default().entry(value).or_default().insert(id);
                }
            }
            None => drop(index.loose.insert(id)),
        }
        self.ids.insert(key.clone(), id);
        self.routes.insert(id, Route { key, members: FxHashSet::default(), shared: Shared::default(), anchors });
        id
    }

    fn close(&mut self, id: RouteId) {
        let Some(Route { key, anchors, .. }) = self.routes.remove(&id) else { return };
        self.ids.remove(&key);
        let index = self.shapes.entry(key.shape()).or_default();
        index.loose.remove(&id);
        for (cell, value) in anchors.into_iter().flatten() {
            let by_value = index.anchored.entry(cell).or_default();
            if by_value.get_mut(&value).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                by_value.remove(&value);
            }
        }
    }
}

impl<K, Member, Shared> std::ops::Index<RouteId> for Routes<K, Member, Shared> {
    type Output = Route<K, Member, Shared>;

    fn index(&self, id: RouteId) -> &Self::Output {
        &self.routes[&id]
    }
}

impl<K, Member, Shared> std::ops::IndexMut<RouteId> for Routes<K, Member, Shared> {
    fn index_mut(&mut self, id: RouteId) -> &mut Self::Output {
        self.routes.get_mut(&id).expect("a route lasts as long as its members")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_meets_few_routes_whichever_column_tells_them_apart() {
        let pin = |cell, value| Filter::among(cell, &[Value::Int(value)].into());
        for (own, access) in [(1, 0), (0, 1)] {
            let (mut routes, shape) = (Routes::<Tripwire, i32>::default(), ShapeId(1));
            for n in 0..1000 {
                let guard = pin(0, own * n).and(&pin(1, access * n));
                routes.add(&Arc::new(Tripwire { shape, cells: Vec::new(), guard, yields: None }), n);
            }
            let mut found = Vec::new();
            let row = vec![Value::Int(own * 7), Value::Int(access * 7)];
            routes.candidates(&Change { shape, old: None, new: Some(row) }, &mut found);
            assert!(found.len() <= 2 && found.iter().any(|&id| routes[id].members.contains(&7)), "{found:?}");
        }
    }
}
