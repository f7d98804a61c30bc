//! What one commit means for all scopes. Those that see the same rows share one delta.
//!
//! A policy that names its user gives each user a scope of his own, though most of them see the same.

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::commit::Change;

use super::delta::{Delta, Images, Sight};
use super::routes::RouteId;
use super::streams::Streams;

pub struct Routing {
    /// No delta is empty.
    pub deltas: Vec<(Delta, Vec<RouteId>)>,
    /// The scopes for which Postgres must be asked first.
    pub asking: FxHashSet<RouteId>,
}

impl Streams {
    pub fn route(&self, changes: &[Change]) -> Routing {
        // Each delta so far, with its count of scopes. A scope starts from the first, which stays empty.
        let mut groups = vec![(Delta::default(), usize::MAX)];
        let (mut group_of, mut asking) = (FxHashMap::<RouteId, usize>::default(), FxHashSet::default());
        let (mut candidates, mut seen, mut unanswered, mut images) =
            (Vec::new(), Vec::new(), Vec::new(), Images::default());
        for change in changes {
            self.routes.scopes.candidates(change, &mut candidates);
            images.clear();
            seen.clear();
            for &scope in &candidates {
                let route = &self.routes.scopes[scope];
                let sight = Sight::of(&route.key, &route.shared.answers, change, &mut unanswered);
                seen.extend(sight.map(|sight| (group_of.get(&scope).copied().unwrap_or_default(), sight, scope)));
                asking.extend(unanswered.drain(..).next().map(|_| scope));
            }
            seen.sort_unstable();
            for alike in seen.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
                let (mut group, sight, first) = alike[0];
                if alike.len() < groups[group].1 {
                    groups[group].1 -= alike.len();
                    groups.push((groups[group].0.clone(), alike.len()));
                    group = groups.len() - 1;
                    group_of.extend(alike.iter().map(|&(.., scope)| (scope, group)));
                }
                groups[group].0.add(&self.routes.scopes[first].key, change, sight, &mut images);
            }
        }
        let mut deltas: Vec<_> = groups.into_iter().map(|(delta, _)| (delta, Vec::new())).collect();
        group_of.into_iter().for_each(|(scope, group)| deltas[group].1.push(scope));
        deltas.retain(|(delta, _)| !delta.is_empty());
        Routing { deltas, asking }
    }
}
