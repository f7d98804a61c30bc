//! What one commit does to the views of live streams.

use shiprel::view::Noted;

use super::registry::Streams;
use crate::engine::limits::budget::Budget;
use crate::engine::output::delta::Delta;
use crate::engine::output::view::SentView;
use crate::engine::output::view_updates::ViewUpdates;
use crate::engine::position::{Commit, Cursor};
use crate::engine::routing::views::ViewId;
use crate::engine::stream_id::Member;

/// A commit's views follow it with every other commit waiting. One that more changes concern does so in a resync.
const MAX_CHANGES_PER_VIEW: usize = 1000;
/// The same for all views together.
const MAX_CHANGES: usize = 200_000;

/// A view after a commit. It takes effect only if its stream is sent that commit.
pub struct Followed {
    id: ViewId,
    pub member: Member,
    next: SentView,
    pub delta: Delta,
}

impl Streams {
    /// Suspends the streams whose views cannot follow by the facts alone.
    pub(super) fn follow(&mut self, commit: &Commit, previous: Option<Cursor>, budget: &Budget) -> Vec<Followed> {
        let changes = &commit.effects.changes;
        let concerned =
            self.routes.views.concerned(changes, MAX_CHANGES_PER_VIEW, |view| self.all[&view.member.0].is_live);
        if concerned.is_empty() {
            return Vec::new();
        }
        let (noted, mut updates) = (Vec::from_iter(changes.iter().map(Noted::new)), ViewUpdates::default());
        let (mut all, mut count, mut size_bytes) = (Vec::new(), 0, 0);
        for (id, positions) in concerned {
            let view = self.routes.views.get(id);
            let member = view.member;
            if !self.all[&member.0].is_live {
                continue;
            }
            count += positions.len();
            let is_cheap =
                positions.len() <= MAX_CHANGES_PER_VIEW && count <= MAX_CHANGES && size_bytes <= budget.commit_bytes();
            let changes: Vec<_> = positions.into_iter().map(|at| &noted[at]).collect();
            match is_cheap.then(|| updates.after(&view.sent, &changes)).flatten() {
                Some((next, delta)) if self.routes.views.reserve(id, &next, budget.stream_bytes()) => {
                    size_bytes += delta.size_bytes();
                    all.push(Followed { id, member, next, delta });
                }
                _ => self.suspend_after(member.0, previous),
            }
        }
        all
    }

    pub(super) fn send_followed(&mut self, all: Vec<Followed>, budget: &Budget) {
        for Followed { id, member: (stream, query), next, mut delta } in all {
            let stream = &self.all[&stream];
            if let Some(place) = stream.place(query).filter(|_| stream.is_live) {
                stream.subscriber.push_rows(&stream.slots[place].query, &delta.take_chunks(&budget.shared));
                self.routes.views.advance(id, next);
            }
        }
    }
}
