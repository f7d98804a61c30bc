//! Finds the filters that a row may match, at a cost that does not grow with the others.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::access::{Dependency, Scope};
use shiprel::expr::Filter;
use shiprel::log::commit::Change;
use shiprel::log::fact::ShapeId;

use super::index::{Family, Index, RouteId};
use crate::engine::limits::budget::{Account, Charge};

pub trait Routed: Hash + Eq {
    fn shape(&self) -> ShapeId;
    fn filter(&self) -> &Filter;
    fn size_bytes(&self) -> usize;
}

impl Routed for Scope {
    fn shape(&self) -> ShapeId {
        self.shape
    }
    fn filter(&self) -> &Filter {
        &self.filter
    }
    fn size_bytes(&self) -> usize {
        Self::size_bytes(self)
    }
}

impl Routed for Dependency {
    fn shape(&self) -> ShapeId {
        self.shape
    }
    fn filter(&self) -> &Filter {
        &self.guard
    }
    fn size_bytes(&self) -> usize {
        self.guard.size_bytes()
    }
}

/// One key, everyone who holds it, and what they share.
pub struct Route<K, Member, Shared> {
    pub key: Arc<K>,
    pub members: FxHashSet<Member>,
    pub shared: Shared,
    hash: u64,
    family: Family,
    /// To whoever needed it first.
    _charge: Charge,
}

pub struct Routes<K, Member, Shared = ()> {
    routes: FxHashMap<RouteId, Route<K, Member, Shared>>,
    /// A key can be large, so it is hashed once. Users choose its values, so the hasher is one that they cannot flood.
    by_hash: FxHashMap<u64, Vec<RouteId>>,
    hasher: RandomState,
    shapes: FxHashMap<ShapeId, Index>,
    next: u64,
}

impl<K, Member, Shared> Default for Routes<K, Member, Shared> {
    fn default() -> Self {
        let (routes, by_hash, shapes) = Default::default();
        Self { routes, by_hash, hasher: RandomState::new(), shapes, next: 0 }
    }
}

impl<K: Routed, Member: Hash + Eq, Shared: Default> Routes<K, Member, Shared> {
    /// `kin` is a route whose key may be much like this one.
    pub fn add(&mut self, key: &Arc<K>, member: Member, similar: Option<RouteId>, account: &Account) -> RouteId {
        let hash = self.hasher.hash_one(key);
        let known = self.by_hash.get(&hash).and_then(|ids| ids.iter().copied().find(|&id| self[id].key == *key));
        let id = known.unwrap_or_else(|| self.open(key.clone(), hash, similar, account));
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
        self.shapes.get(&change.shape).into_iter().for_each(|index| index.find(change, found));
        found.sort_unstable();
        found.dedup();
    }

    fn open(&mut self, key: Arc<K>, hash: u64, similar: Option<RouteId>, account: &Account) -> RouteId {
        self.next += 1;
        let (id, similar) = (RouteId(self.next), similar.map(|similar| self[similar].family));
        let family = self.shapes.entry(key.shape()).or_default().add(id, key.filter(), similar);
        self.by_hash.entry(hash).or_default().push(id);
        let (members, _charge) = (FxHashSet::default(), account.overdraw(key.size_bytes()));
        self.routes.insert(id, Route { key, members, shared: Shared::default(), hash, family, _charge });
        id
    }

    fn close(&mut self, id: RouteId) {
        let Some(Route { key, hash, family, .. }) = self.routes.remove(&id) else { return };
        let alike = self.by_hash.entry(hash).or_default();
        alike.retain(|other| *other != id);
        if alike.is_empty() {
            self.by_hash.remove(&hash);
        }
        self.shapes.entry(key.shape()).or_default().remove(id, family);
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
    use shiprel::Value;

    use super::*;

    #[test]
    fn a_row_meets_few_routes_whichever_column_tells_them_apart() {
        let pin = |cell, value| Filter::among(cell, &[Value::Int(value)].into());
        for (own, access) in [(1, 0), (0, 1)] {
            let (mut routes, shape) = (Routes::<Dependency, i32>::default(), ShapeId(1));
            for n in 0..1000 {
                let guard = pin(0, own * n).and(&pin(1, access * n));
                routes.add(
                    &Arc::new(Dependency { shape, cells: None, guard, yields: None }),
                    n,
                    None,
                    &Account::root(0),
                );
            }
            let mut found = Vec::new();
            let row = vec![Value::Int(own * 7), Value::Int(access * 7)];
            routes.candidates(&Change { shape, old: None, new: Some(row) }, &mut found);
            assert!(found.len() <= 2 && found.iter().any(|&id| routes[id].members.contains(&7)), "{found:?}");
        }
    }

    #[test]
    fn a_key_that_slides_is_found_by_its_values_and_lets_go_of_the_old_ones() {
        let (mut routes, shape, mut last) = (Routes::<Dependency, ()>::default(), ShapeId(1), None);
        for n in 0..100 {
            let guard = Filter::among(0, &(n..n + 10).map(Value::Int).collect());
            let id = routes.add(
                &Arc::new(Dependency { shape, cells: None, guard, yields: None }),
                (),
                last,
                &Account::root(0),
            );
            last.replace(id).into_iter().for_each(|old| routes.remove(old, &()));
            let find = |value| {
                let mut found = Vec::new();
                routes.candidates(&Change { shape, old: None, new: Some(vec![Value::Int(value)]) }, &mut found);
                found
            };
            assert_eq!([find(n), find(n + 9), find(n - 12)], [vec![id], vec![id], vec![]]);
        }
    }
}
