//! Brings one view to what a resync's snapshot sees.

use std::sync::Arc;

use shiprel::access::Grant;
use shiprel::log::commit::Change;
use shiprel::protocol::messages::ApiError;
use shiprel::view::{Noted, Plan, Source, View};

use super::frame::Start;
use super::held::Held;
use super::snapshot::SnapshotBuilder;
use super::task::{MAX_RETRIES, ResyncTask};
use super::validity::invalidates;
use crate::engine::limits::budget::{Account, Charge};
use crate::engine::output::delta::Delta;
use crate::engine::output::events;
use crate::engine::output::view::{Renderer, SentView};
use crate::engine::output::view_updates::{Outcome, UpdateId, ViewUpdates};
use crate::engine::position::Visibility;

/// A view on its way to the snapshot.
pub struct ViewUpdate {
    stage: Stage,
    /// It goes on from the client's rows, and has every commit up to this one that the snapshot sees. Without it, it is
    /// read anew.
    noted_through: Option<u64>,
    /// Whether it has taken anything from the snapshot.
    pub has_read: bool,
    pub is_settled: bool,
}

enum Stage {
    /// Another user's view may go the same way.
    Joined(UpdateId),
    Shared(SentView, Box<Delta>),
    Apart(View),
}

/// A view as the snapshot sees it.
pub struct FoundView {
    pub sent: SentView,
    /// What brings the client there.
    pub start: Start,
    pub noted_through: Option<u64>,
    pub has_read: bool,
    _charge: Charge,
}

impl ViewUpdate {
    /// Goes on from the client's rows, if it can. With `updates`, it is shared if it can be.
    pub fn resume(
        (task, held): (&ResyncTask, &Held),
        plan: &Arc<Plan>,
        visibility: &Visibility,
        updates: Option<&mut ViewUpdates>,
    ) -> Option<Self> {
        let ((old, since), after) = (held.view.as_ref().zip(task.since.as_ref())?, task.after?);
        let still_holds = task.retries < MAX_RETRIES && !since.iter().any(|commit| invalidates(commit, &old.grant));
        let mut view = old.view.resized(plan).filter(|_| still_holds)?;
        let seen = since.iter().filter(|commit| visibility.sees(commit.xid));
        let noted = Vec::from_iter(seen.map(|commit| concerning(&view, &commit.effects.changes)));
        let noted = Vec::from_iter(noted.iter().filter(|changes| !changes.is_empty()).map(Vec::from_iter));
        let commits = Vec::from_iter(noted.iter().map(Vec::as_slice));
        let updates = updates.filter(|_| Arc::ptr_eq(old.view.plan(), plan));
        let stage = updates.and_then(|updates| updates.join(old, &commits)).map_or_else(
            || {
                commits.iter().for_each(|changes| view.note(changes));
                Stage::Apart(view)
            },
            Stage::Joined,
        );
        let noted_through = Some(since.last().map_or(after, |commit| commit.cursor).seq);
        Some(Self { stage, noted_through, has_read: false, is_settled: false })
    }

    /// All that `view` holds is from the snapshot.
    pub fn anew(view: View) -> Self {
        Self { stage: Stage::Apart(view), noted_through: None, has_read: true, is_settled: false }
    }

    /// Its view, if that is read anew.
    pub fn whole(&self) -> Option<&View> {
        if let (Stage::Apart(view), None) = (&self.stage, self.noted_through) { Some(view) } else { None }
    }

    /// Goes as far as `source` allows. False, if it turns out that it cannot be shared, and must begin again.
    pub fn settle(&mut self, held: &Held, updates: &mut ViewUpdates, source: &mut impl Source) -> bool {
        match &mut self.stage {
            Stage::Apart(view) if !self.is_settled => self.is_settled = view.settle(source),
            Stage::Apart(_) | Stage::Shared(..) => {}
            Stage::Joined(id) => match updates.settle(*id, held.view.as_ref().expect("it was resumed"), source) {
                Outcome::Settled { sent, delta, has_read } => {
                    (self.stage, self.has_read, self.is_settled) = (Stage::Shared(sent, delta), has_read, true);
                }
                Outcome::Waiting => {}
                Outcome::Apart => return false,
            },
        }
        true
    }

    pub fn size_bytes(&self) -> usize {
        match &self.stage {
            Stage::Joined(_) => 0,
            Stage::Shared(SentView { view, .. }, _) | Stage::Apart(view) => view.size_bytes(),
        }
    }

    /// Call it once the view has settled.
    pub fn finish(
        self,
        held: &Held,
        grant: &Arc<Grant>,
        renderer: &mut Renderer,
        account: &Account,
    ) -> Result<FoundView, ApiError> {
        let held_bytes = held.view.as_ref().map_or(0, |old| old.view.size_bytes());
        let mut charge = account.charge(self.size_bytes().saturating_sub(held_bytes))?;
        let (Self { stage, noted_through, has_read, .. }, number) = (self, held.query.number);
        let partial = |delta| Start::Partial(held.is_new.then(|| events::scope(number, &grant.scope, 1, &[])), delta);
        let (sent, start) = match (stage, &held.view) {
            (Stage::Joined(_), _) => unreachable!("it has settled"),
            (Stage::Shared(sent, delta), _) => (sent, partial(*delta)),
            (Stage::Apart(view), Some(old)) if noted_through.is_some() || old.grant.scope == grant.scope => {
                let (sent, delta) = old.followed_by(grant.clone(), view, noted_through.is_none(), renderer);
                (sent, partial(delta))
            }
            (Stage::Apart(view), _) => {
                let mut builder = SnapshotBuilder::new(account);
                let sent = SentView::first(grant.clone(), view, renderer, |row| builder.add(row));
                let rows = builder.finish().rows_for(number, &grant.scope, held.digest.as_deref(), account)?;
                (sent, Start::Rows(rows))
            }
        };
        if let Start::Partial(_, delta) = &start {
            charge.grow(delta.size_bytes())?;
        }
        Ok(FoundView { sent, start, noted_through, has_read, _charge: charge })
    }
}

pub fn concerning<'a>(view: &View, changes: &'a [Change]) -> Vec<Noted<'a>> {
    changes.iter().filter(|change| view.concerns(change)).map(Noted::new).collect()
}
