//! Carries a view forward from its snapshot, for as long as the facts are enough.

use std::sync::Arc;

use super::task::ResyncTask;
use super::timeline::{Retry, Timeline};
use super::validity::invalidates;
use super::view_update::{FoundView, concerning};
use crate::engine::output::delta::Delta;
use crate::engine::output::view::SentView;
use crate::engine::output::view_updates::ViewUpdates;
use crate::engine::position::{Commit, Cursor};

/// The view after each commit that concerns it.
#[derive(Default)]
pub struct Steps {
    pub all: Vec<(Cursor, SentView, Delta)>,
    /// The first commit that it cannot follow.
    pub stop: Option<Cursor>,
}

impl Timeline<'_> {
    pub(super) fn steps(
        &self,
        task: &ResyncTask,
        found: &FoundView,
        updates: &mut ViewUpdates,
    ) -> Result<Steps, Retry> {
        let FoundView { sent, noted_through, has_read, .. } = found;
        let is_seen = |commit: &Commit| self.visibility.sees(commit.xid);
        let concerns = |commit: &Commit| commit.effects.changes.iter().any(|change| sent.view.concerns(change));
        let missed = self.unseen.iter().copied().filter(|commit| !is_seen(commit));
        let rest: Vec<&Arc<Commit>> = match (noted_through, task.after) {
            (Some(noted_through), Some(after)) => {
                // What it has read would lack a commit that its other rows have.
                if *has_read && missed.take_while(|commit| commit.cursor.seq <= after.seq).any(|it| concerns(it)) {
                    return Err(Retry::Overtaken);
                }
                let since = task.replay(self.replay_buffer).ok_or(Retry::Overtaken)?;
                since.filter(|commit| commit.cursor.seq > *noted_through || !is_seen(commit)).collect()
            }
            _ => missed.collect(),
        };

        let mut steps = Steps::default();
        for commit in rest {
            let latest = steps.all.last().map_or(sent, |(_, latest, _)| latest);
            let noted = concerning(&latest.view, &commit.effects.changes);
            let is_valid = !invalidates(commit, &sent.grant);
            if noted.is_empty() && is_valid {
                continue;
            }
            // What it has read already has this commit, or the client would be sent a state that no commit had.
            if if is_seen(commit) { *has_read } else { self.has_seen_later(commit, sent) } {
                return Err(Retry::Overtaken);
            }
            let Some((next, delta)) = is_valid.then(|| updates.after(latest, &Vec::from_iter(&noted))).flatten() else {
                // The rest of the frame may come from the snapshot, so it cannot end before a commit that is seen.
                if is_seen(commit) {
                    return Err(Retry::Overtaken);
                }
                steps.stop = Some(commit.cursor);
                break;
            };
            steps.all.push((commit.cursor, next, delta));
        }
        Ok(steps)
    }

    /// Whether the snapshot sees a commit after `missed` that changed one of the view's tables.
    fn has_seen_later(&self, missed: &Commit, sent: &SentView) -> bool {
        let later = self.unseen.iter().filter(|it| it.cursor.seq > missed.cursor.seq && self.visibility.sees(it.xid));
        let mut changes = later.flat_map(|commit| &commit.effects.changes);
        changes.any(|change| sent.view.plan().all_selections().any(|rows| rows.shape == change.shape))
    }
}
