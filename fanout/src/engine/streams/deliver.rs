//! Sends one commit to the live streams that it concerns.

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::log::commit::Effects;
use shiprel::protocol::rpc::Progress;

use super::registry::{Stream, Streams};
use crate::engine::limits::budget::Budget;
use crate::engine::output::events;
use crate::engine::position::{Commit, Cursor};
use crate::engine::replay_buffer::ReplayBuffer;
use crate::engine::resync::validity::resets;
use crate::engine::routing::deltas::Routing;
use crate::engine::routing::index::RouteId;
use crate::engine::routing::slot::AllRoutes;
use crate::engine::stream_id::{Member, StreamId};
use crate::engine::timestamp::Timestamp;

impl Streams {
    /// The `log` ends with the commit before. A stream with more than `stream_bytes` unsent is suspended instead.
    pub fn deliver(
        &mut self,
        commit: &Commit,
        log: &ReplayBuffer,
        stream_bytes: usize,
        budget: &Budget,
        now: Timestamp,
    ) {
        let (previous, refreshing) = (log.head(), self.refreshes.note(commit));
        // First, so that nothing written with a revocation is routed under the old answer.
        let mut invalidated = self.invalidated_by(&commit.effects);
        invalidated.extend(self.expiries.before_commit(commit.cursor, now));
        invalidated.into_iter().for_each(|id| self.suspend_after(id, previous));
        if commit.effects.has_resets() {
            let reset = self
                .routes
                .scopes
                .iter_mut()
                .filter(|route| commit.effects.is_reset(route.key.shape, &route.key.filter));
            reset.for_each(|route| route.shared.digest = None);
        }

        let Routing { mut deltas, asking, overflowed } =
            self.routes.route(&commit.effects.changes, budget.commit_bytes());
        self.members_of(&overflowed).into_iter().for_each(|id| self.suspend(id));
        overflowed.into_iter().for_each(|scope| self.routes.scopes[scope].shared.digest = None);
        self.members_of(&asking).into_iter().for_each(|id| self.suspend_after(id, previous));
        if !asking.is_empty() {
            deltas.iter_mut().for_each(|(_, scopes)| scopes.retain(|scope| !asking.contains(scope)));
        }

        let followed = self.follow(commit, previous, budget);

        let members =
            deltas.iter().flat_map(|(_, scopes)| scopes).flat_map(|&scope| &self.routes.scopes[scope].members);
        let of_views = followed.iter().filter(|view| !view.delta.is_empty()).map(|view| &view.member);
        let mut audience: FxHashMap<StreamId, Option<Progress>> =
            members.chain(of_views).map(|(id, _)| (*id, None)).collect();
        audience.extend(refreshing.iter().map(|&id| (id, None)));
        for receipt in &commit.effects.receipts {
            for id in receipt.author().map_or(&[][..], |author| self.of_author(author)) {
                audience.entry(*id).or_default().get_or_insert_default().add(receipt);
            }
        }

        audience.retain(|&id, _| self.can_take_more(id, now, stream_bytes));
        for &id in refreshing.iter().filter(|id| audience.contains_key(id)) {
            self.refreshes.push_news(id, commit.cursor, log);
        }
        self.send_followed(followed, budget);
        for (mut delta, scopes) in deltas {
            let chunks = delta.take_chunks(&budget.shared);
            for scope in scopes {
                let route = &mut self.routes.scopes[scope];
                delta.apply(&mut route.shared.digest);
                for (stream, query) in route.members.iter().map(|(id, query)| (&self.all[id], *query)) {
                    if let Some(place) = stream.place(query).filter(|_| stream.is_live) {
                        stream.subscriber.push_rows(&stream.slots[place].query, &chunks);
                    }
                }
            }
        }
        if audience.is_empty() {
            return;
        }
        let bare = events::commit(commit.cursor, None);
        for (id, progress) in audience {
            let event =
                progress.map_or_else(|| bare.clone(), |progress| events::commit(commit.cursor, Some(&progress)));
            let subscriber = &self.all[&id].subscriber;
            subscriber.send(subscriber.outbox.counted(event));
        }
    }

    /// Sends these streams the results of a rerun whose barrier is `head`. One that is suspended gets its own with the
    /// frame of its resync.
    pub fn send_results(
        &mut self,
        ids: FxHashSet<StreamId>,
        head: Cursor,
        log: &ReplayBuffer,
        stream_bytes: usize,
        now: Timestamp,
    ) {
        let commit = events::commit(head, None);
        for id in ids {
            if self.can_take_more(id, now, stream_bytes) && self.refreshes.push_news(id, head, log) {
                self.all[&id].subscriber.send(commit.clone());
            }
        }
    }

    fn members_of<'a>(&self, scopes: impl IntoIterator<Item = &'a RouteId>) -> Vec<StreamId> {
        scopes.into_iter().flat_map(|&scope| &self.routes.scopes[scope].members).map(|(id, _)| *id).collect()
    }

    fn invalidated_by(&self, effects: &Effects) -> FxHashSet<StreamId> {
        let AllRoutes { scopes, dependencies, views } = &self.routes;
        let mut invalidated = FxHashSet::default();
        if effects.has_resets() {
            invalidated
                .extend(views.iter().filter(|view| resets(effects, view.sent.view.plan())).map(|view| view.member.0));
        }
        let mut invalidate = |members: &FxHashSet<Member>| invalidated.extend(members.iter().map(|(id, _)| *id));
        if effects.redeclared || effects.has_resets() {
            let scopes = scopes
                .iter()
                .filter(|route| effects.redeclared || effects.is_reset(route.key.shape, &route.key.filter));
            scopes.for_each(|route| invalidate(&route.members));
            dependencies
                .iter()
                .filter(|route| effects.is_reset(route.key.shape, &route.key.guard))
                .for_each(|route| invalidate(&route.members));
        }
        let (mut candidates, mut affected) = (Vec::new(), FxHashSet::default());
        for change in &effects.changes {
            dependencies.candidates(change, &mut candidates);
            for &dependency in &candidates {
                if dependencies[dependency].key.is_affected_by(change) && affected.insert(dependency) {
                    invalidate(&dependencies[dependency].members);
                }
            }
        }
        invalidated
    }

    /// Whether a stream is live, and stays so: it may and can be sent this commit.
    fn can_take_more(&mut self, id: StreamId, now: Timestamp, stream_bytes: usize) -> bool {
        let Stream { subscriber, is_live: true, .. } = &self.all[&id] else { return false };
        match subscriber.request.caller.check(now) {
            Ok(()) if subscriber.outbox.waiting_bytes() <= stream_bytes => return true,
            Ok(()) => self.suspend(id),
            Err(expired) => self.fail(id, &expired),
        }
        false
    }
}
