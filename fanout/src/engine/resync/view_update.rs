//! Brings one view to what a resync's snapshot sees.

use std::sync::Arc;

use shiprel::access::Grant;
use shiprel::log::commit::Change;
use shiprel::protocol::messages::ApiError;
use shiprel::view::{Noted, Plan, View};

use super::frame::Start;
use super::held::Held;
use super::snapshot::SnapshotBuilder;
use super::task::{MAX_RETRIES, ResyncTask};
use super::validity::invalidates;
use crate::engine::limits::budget::{Account, Charge};
use crate::engine::output::events;
use crate::engine::output::view::{Renderer, SentView};
use crate::engine::position::Visibility;

/// A view that is not yet settled.
pub struct ViewUpdate {
    pub view: View,
    /// It goes on from the client's rows, and has every commit up to this one that the snapshot sees. Without it, it is
    /// read anew.
    noted_through: Option<u64>,
    /// Whether it has taken anything from the snapshot.
    pub has_read: bool,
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
    pub fn begin(task: &ResyncTask, held: &Held, plan: &Arc<Plan>, visibility: &Visibility) -> Self {
        let resumed = || {
            let ((old, since), after) = (held.view.as_ref().zip(task.since.as_ref())?, task.after?);
            let still_holds = task.retries < MAX_RETRIES && !since.iter().any(|commit| invalidates(commit, &old.grant));
            let mut view = old.view.resized(plan).filter(|_| still_holds)?;
            for commit in since.iter().filter(|commit| visibility.sees(commit.xid)) {
                let noted = concerning(&view, &commit.effects.changes);
                if !noted.is_empty() {
                    view.note(&Vec::from_iter(&noted));
                }
            }
            let noted_through = Some(since.last().map_or(after, |commit| commit.cursor).seq);
            Some(Self { view, noted_through, has_read: false })
        };
        resumed().unwrap_or_else(|| Self { view: View::new(plan.clone()), noted_through: None, has_read: true })
    }

    /// Call it once the view has settled.
    pub fn finish(
        self,
        held: &Held,
        grant: &Arc<Grant>,
        renderer: &mut Renderer,
        account: &Account,
    ) -> Result<FoundView, ApiError> {
        let (Self { view, noted_through, has_read }, number) = (self, held.query.number);
        let held_bytes = held.view.as_ref().map_or(0, |old| old.view.size_bytes());
        let mut charge = account.charge(view.size_bytes().saturating_sub(held_bytes))?;
        let (sent, start) = match &held.view {
            Some(old) if noted_through.is_some() || old.grant.scope == grant.scope => {
                let (sent, delta) = old.followed_by(grant.clone(), view, noted_through.is_none(), renderer);
                charge.grow(delta.size_bytes())?;
                (sent, Start::Partial(held.is_new.then(|| events::scope(number, &grant.scope, 1, &[])), delta))
            }
            _ => {
                let mut builder = SnapshotBuilder::new(account);
                let sent = SentView::first(grant.clone(), view, renderer, |row| builder.add(row));
                let rows = builder.finish().rows_for(number, &grant.scope, held.digest.as_deref(), account)?;
                (sent, Start::Rows(rows))
            }
        };
        Ok(FoundView { sent, start, noted_through, has_read, _charge: charge })
    }
}

pub fn concerning<'a>(view: &View, changes: &'a [Change]) -> Vec<Noted<'a>> {
    changes.iter().filter(|change| view.concerns(change)).map(Noted::new).collect()
}
