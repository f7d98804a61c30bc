//! One query of a stream, and its routes.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use shiprel::access::{Dependency, DirtyKeys, Grant, Question, Scope};
use shiprel::protocol::digest::Digest;

use super::index::RouteId;
use super::routes::Routes;
use super::views::{ViewId, Views};
use crate::engine::limits::budget::{Account, Charge};
use crate::engine::output::delta::Answers;
use crate::engine::output::subscriber::Query;
use crate::engine::resync::held::{Basis, Held};
use crate::engine::stream_id::{Member, StreamId};

#[derive(Default)]
pub struct AllRoutes {
    pub scopes: Routes<Scope, Member, Shared>,
    pub dependencies: Routes<Dependency, Member>,
    pub views: Views,
}

/// What the members of a scope have in common.
#[derive(Default)]
pub struct Shared {
    /// Of the rows that they hold. It is unknown while all of them came by replay.
    pub digest: Option<Arc<Digest>>,
    pub answers: Arc<Answers>,
    _charge: Option<Charge>,
}

pub struct Slot {
    pub query: Arc<Query>,
    /// It stays while the stream is suspended, so a resync pays only for the grants that it changes.
    routed: Option<Routed>,
    view: Option<ViewId>,
}

struct Routed {
    /// Its scope and dependencies are the routes' own keys.
    grant: Arc<Grant>,
    scope: RouteId,
    dependencies: Vec<RouteId>,
}

impl Slot {
    pub fn new(query: Arc<Query>) -> Self {
        Self { query, routed: None, view: None }
    }

    /// Ends the slot of the query that this one replaces.
    pub fn replace(&mut self, mut old: Self, id: StreamId, routes: &mut AllRoutes) {
        self.view = old.view.take();
        old.clear(id, routes);
    }

    pub fn expires(&self) -> Option<i64> {
        self.routed.as_ref()?.grant.expires
    }

    pub fn room(&self) -> Option<&String> {
        self.routed.as_ref()?.grant.room.as_ref()
    }

    /// What the client has, if its stream is live.
    pub fn held(&self, routes: &AllRoutes) -> Option<Held> {
        let Routed { grant, scope, .. } = self.routed.as_ref()?;
        let Shared { digest, answers, .. } = &routes.scopes[*scope].shared;
        let basis = Basis::Grant(grant.clone(), DirtyKeys::NONE);
        let (view, digest) =
            (self.view.map(|id| routes.views.get(id).sent.clone()), digest.clone().filter(|_| grant.is_scope()));
        Some(Held { answers: answers.clone(), view, ..Held::new(self.query.clone(), basis, digest) })
    }

    /// `held` has its grant, and is current.
    pub fn route(&mut self, id: StreamId, held: Held, routes: &mut AllRoutes, account: &Account) {
        let grant = held.clean_grant().expect("a current stream has its grants");
        let old = self.routed.take();
        let routed = match old {
            Some(old) if Arc::ptr_eq(&old.grant, grant) => old,
            _ => Routed::replacing(old, grant, (id, self.query.number), routes, account),
        };
        match held.view {
            Some(view) => self.view = Some(routes.views.set(self.view, (id, self.query.number), view, account)),
            None => self.view.take().into_iter().for_each(|old| routes.views.remove(old)),
        }
        let routed = self.routed.insert(routed);
        if !routed.grant.is_scope() {
            return;
        }
        let shared = &mut routes.scopes[routed.scope].shared;
        // While all the members of a scope with Postgres checks were suspended, its digest went by old answers.
        let theirs = shared.digest.take().filter(|_| routed.grant.scope.postgres_checks.is_none());
        let (digest, answers) = (held.digest.or(theirs), held.answers);
        let size_bytes =
            digest.as_deref().map_or(0, Digest::size_bytes) + answers.keys().map(Question::size_bytes).sum::<usize>();
        *shared = Shared { digest, answers, _charge: Some(account.overdraw(size_bytes)) };
    }

    pub fn clear(&mut self, id: StreamId, routes: &mut AllRoutes) {
        self.view.take().into_iter().for_each(|view| routes.views.remove(view));
        let Some(Routed { scope, dependencies, .. }) = self.routed.take() else { return };
        routes.scopes.remove(scope, &(id, self.query.number));
        dependencies
            .into_iter()
            .for_each(|dependency| routes.dependencies.remove(dependency, &(id, self.query.number)));
    }
}

impl Routed {
    /// A route that both have is never closed.
    fn replacing(old: Option<Self>, grant: &Grant, member: Member, routes: &mut AllRoutes, account: &Account) -> Self {
        let AllRoutes { scopes, dependencies: dependency_routes, .. } = routes;
        let (old_scope, mut dependencies) = old.map_or((None, Vec::new()), |old| (Some(old.scope), old.dependencies));
        // After a partial resync, a grant begins with the dependencies of the old one.
        let kept = dependencies
            .iter()
            .zip(&grant.dependencies)
            .take_while(|(id, dependency)| Arc::ptr_eq(&dependency_routes[**id].key, dependency));
        let kept = kept.count();
        let dropped = dependencies.split_off(kept);
        dependencies.extend(
            grant.dependencies[kept..]
                .iter()
                .map(|dependency| dependency_routes.add(dependency, member, None, account)),
        );
        if !dropped.is_empty() {
            let needed: FxHashSet<_> = dependencies.iter().collect();
            dropped.into_iter().filter(|id| !needed.contains(id)).for_each(|id| dependency_routes.remove(id, &member));
        }
        let scope = scopes.add(&grant.scope, member, old_scope, account);
        old_scope.filter(|old| *old != scope).into_iter().for_each(|old| scopes.remove(old, &member));

        let grant = Grant {
            scope: scopes[scope].key.clone(),
            dependencies: dependencies.iter().map(|&id| dependency_routes[id].key.clone()).collect(),
            slack: grant.slack,
            answers: Vec::new(),
            room: grant.room.clone(),
            reads_claims: grant.reads_claims,
            expires: grant.expires,
            delivery: grant.delivery.clone(),
        };
        Self { grant: Arc::new(grant), scope, dependencies }
    }
}
