//! What one commit means for all scopes. Those that see the same rows share one delta.
//!
//! A policy that names its user gives each user a scope of their own, though most of them see the same.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::log::commit::Change;

use super::index::RouteId;
use super::slot::AllRoutes;
use crate::engine::output::delta::{Delta, Images, Membership};
use crate::engine::output::outbox::SLOT_BYTES;

pub struct Routing {
    /// No delta is empty.
    pub deltas: Vec<(Delta, Vec<RouteId>)>,
    /// The scopes for which Postgres must be asked first.
    pub asking: FxHashSet<RouteId>,
    /// Those whose deltas did not fit.
    pub overflowed: Vec<RouteId>,
}

/// Scopes that have seen the same so far.
struct Group {
    /// Nothing, once it has overflowed.
    delta: Option<Delta>,
    count: usize,
    /// They are listed at the end.
    scopes: Vec<RouteId>,
}

impl AllRoutes {
    /// The deltas, with their places in the streams' queues, take at most `limit_bytes`.
    pub fn route(&self, changes: &[Change], limit_bytes: usize) -> Routing {
        // A scope starts from the first, which stays empty.
        let mut groups = vec![Group { delta: Some(Delta::default()), count: usize::MAX, scopes: Vec::new() }];
        let (mut group_of, mut asking) = (FxHashMap::<RouteId, usize>::default(), FxHashSet::default());
        let (mut candidates, mut seen, mut unanswered, mut images) =
            (Vec::new(), Vec::new(), Vec::new(), Images::default());
        let mut size_bytes = 0;
        for change in changes {
            self.scopes.candidates(change, &mut candidates);
            seen.clear();
            for &scope in &candidates {
                let route = &self.scopes[scope];
                let membership = Membership::of(&route.key, &route.shared.answers, change, &mut unanswered);
                let group = || group_of.get(&scope).copied().unwrap_or_default();
                seen.extend(membership.map(|membership| (&route.key.cells, group(), membership, scope)));
                asking.extend(unanswered.drain(..).next().map(|_| scope));
            }
            seen.sort_unstable();
            let mut rendered = None;
            for alike in seen.chunk_by(|a, b| (a.0, a.1, a.2) == (b.0, b.1, b.2)) {
                let (cells, mut group, membership, first) = alike[0];
                if rendered.replace(cells) != Some(cells) {
                    images.clear();
                }
                if alike.len() < groups[group].count {
                    groups[group].count -= alike.len();
                    groups.push(Group { delta: groups[group].delta.clone(), count: alike.len(), scopes: Vec::new() });
                    group = groups.len() - 1;
                    group_of.extend(alike.iter().map(|&(.., scope)| (scope, group)));
                } else {
                    size_bytes -= groups[group].size_bytes();
                }
                if let Some(delta) = &mut groups[group].delta {
                    delta.add(&self.scopes[first].key, change, membership, &mut images);
                }
                size_bytes += groups[group].size_bytes();
                if size_bytes > limit_bytes {
                    size_bytes = drop_largest(&mut groups, limit_bytes / 2, Group::size_bytes);
                }
            }
        }
        group_of.into_iter().for_each(|(scope, group)| groups[group].scopes.push(scope));
        drop_largest(&mut groups, limit_bytes, |group| {
            let members: usize = group.scopes.iter().map(|&scope| self.scopes[scope].members.len()).sum();
            group.size_bytes() + members * group.delta.as_ref().map_or(0, Delta::events) * 2 * SLOT_BYTES
        });
        let mut routing = Routing { deltas: Vec::new(), asking, overflowed: Vec::new() };
        for Group { delta, scopes, .. } in groups {
            match delta {
                Some(delta) => routing.deltas.extend((!delta.is_empty()).then_some((delta, scopes))),
                None => routing.overflowed.extend(scopes),
            }
        }
        routing
    }
}

impl Group {
    fn size_bytes(&self) -> usize {
        self.delta.as_ref().map_or(0, Delta::size_bytes)
    }
}

/// Returns the size of the rest.
fn drop_largest(groups: &mut [Group], limit_bytes: usize, size_of: impl Fn(&Group) -> usize) -> usize {
    let mut size_bytes = groups.iter().map(&size_of).sum();
    if size_bytes > limit_bytes {
        let mut by_size: BinaryHeap<_> = groups.iter().map(size_of).zip(0..).collect();
        while size_bytes > limit_bytes
            && let Some((largest_bytes, group)) = by_size.pop()
        {
            groups[group].delta = None;
            size_bytes -= largest_bytes;
        }
    }
    size_bytes
}
