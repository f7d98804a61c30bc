//! Carries a resync's answer forward to its barrier.
//!
//! A snapshot has no place in commit order: it can see a later commit and miss an earlier one. The
//! rows that it read, followed by the commits that it missed, are the state at the barrier.

use std::sync::Arc;

use shiprel::access::{DirtyKeys, Grant, PartialResync};
use shiprel::log::fact::Receipt;

use super::answer::{Answer, Found};
use super::frame::{Frame, Part, Start};
use super::held::{Basis, Held};
use crate::engine::output::delta::Delta;
use crate::engine::position::{Commit, Cursor, Visibility};
use crate::engine::replay_buffer::ReplayBuffer;

pub enum Retry {
    /// Access changed or a table was reset, and the snapshot missed it.
    Overtaken,
    /// The cursor is no basis for a replay.
    NoReplay,
}

pub struct Timeline<'a> {
    pub replay_buffer: &'a ReplayBuffer,
    pub visibility: &'a Visibility,
    pub wal_end: u64,
    /// Every commit from the first that the snapshot does not see.
    pub unseen: Vec<&'a Arc<Commit>>,
    pub barrier: Cursor,
}

impl Timeline<'_> {
    pub fn catch_up(&self, Answer { task, progress, grants, .. }: &Answer) -> Result<Frame, Retry> {
        let request = &task.subscriber.request;
        let position = if request.follows { self.last_holding(grants, task.resumes_from())? } else { self.barrier };
        let unseen = &self.unseen[..self.unseen.partition_point(|commit| commit.cursor.seq <= position.seq)];
        let since = task.replay(self.replay_buffer);
        let since = since.map(|all| Vec::from_iter(all.take_while(|commit| commit.cursor.seq <= position.seq)));

        let (mut parts, mut room_bytes) = (Vec::new(), task.subscriber.account().room_bytes().unwrap_or_default());
        for ((grant, found), held) in grants.iter().zip(&task.held) {
            let missed = self.missed(unseen, grant)?;
            // The next resync looks at a grant again. A tag says too little for that.
            let retry = if matches!(held.basis, Basis::Tag(_)) { Retry::NoReplay } else { Retry::Overtaken };
            let (start, commits) = match found {
                Found::Rows(rows) => (Start::Rows(rows.clone()), missed),
                Found::Unread => (Start::Held, since.as_ref().and_then(|since| replay(grant, since)).ok_or(retry)?),
                Found::PartialResync(partial_resync, event) => {
                    let delta = since
                        .as_ref()
                        .and_then(|since| self.partial_delta(held, grant, partial_resync, since, &missed));
                    let delta = delta.filter(|delta| delta.size_bytes() <= room_bytes).ok_or(retry)?;
                    room_bytes -= delta.size_bytes();
                    (Start::Partial(event.clone(), delta), missed)
                }
            };
            parts.push(Part { grant: grant.clone(), start, commits });
        }

        let is_own = |receipt: &&Receipt| receipt.author() == request.author();
        let mut progress = progress.clone();
        for commit in unseen.iter().filter(|commit| !self.visibility.sees(commit.xid)) {
            for receipt in commit.effects.receipts.iter().filter(is_own) {
                if self.replay_buffer.is_summarised(commit) {
                    return Err(Retry::Overtaken);
                }
                progress.add(receipt);
            }
        }
        let has_receipts =
            since.is_none_or(|since| since.iter().flat_map(|commit| &commit.effects.receipts).any(|it| is_own(&it)));
        Ok(Frame { parts, progress, has_receipts, start: task.after, position })
    }

    /// The barrier, unless a commit that follows the snapshot has invalidated a grant. The answer is still
    /// good up to there, and sending it keeps a stream moving whose grants never last a whole resync.
    ///
    /// A new stream's client may have had any commit made before the snapshot, so only a later one counts for it.
    fn last_holding(&self, grants: &[(Arc<Grant>, Found)], after: Option<Cursor>) -> Result<Cursor, Retry> {
        let is_seen = |commit: &Commit| self.visibility.sees(commit.xid) && !commit.effects.is_empty();
        let last_seen = self.unseen.iter().rfind(|commit| is_seen(commit)).map_or(0, |commit| commit.cursor.seq);
        let first_seq = after.map_or(self.wal_end, |after| after.seq.max(last_seen) + 1);
        let mut newer = self.unseen.iter().filter(|commit| commit.cursor.seq >= first_seq);
        let Some(invalidating) = newer.find(|commit| grants.iter().any(|(grant, _)| invalidates(commit, grant))) else {
            return Ok(self.barrier);
        };
        let is_stuck = |position: &Cursor| Some(*position) == after && invalidating.cursor.seq < self.wal_end;
        self.replay_buffer.before(invalidating.cursor).filter(|position| !is_stuck(position)).ok_or(Retry::Overtaken)
    }

    fn missed(&self, unseen: &[&Arc<Commit>], grant: &Grant) -> Result<Vec<Arc<Commit>>, Retry> {
        let mut missed = Vec::new();
        for &commit in unseen {
            let is_missed = !self.visibility.sees(commit.xid);
            // A grant that the snapshot saw must not expose a version that an earlier commit replaced.
            if (is_missed || !missed.is_empty()) && invalidates(commit, grant) {
                return Err(Retry::Overtaken);
            }
            if is_missed && may_concern(commit, grant) {
                missed.push(commit.clone());
            }
        }
        Ok(missed)
    }

    /// From what the client holds to what the snapshot saw. Nothing, if that saw more dirty keys than Postgres was told
    /// of, or less than the client has.
    fn partial_delta(
        &self,
        held: &Held,
        new: &Grant,
        partial_resync: &PartialResync,
        since: &[&Arc<Commit>],
        missed: &[Arc<Commit>],
    ) -> Option<Delta> {
        let Basis::Grant(old, dirty_keys) = &held.basis else { return None };
        let is_held = |commit: &Commit| since.first().is_none_or(|first| commit.cursor.seq < first.cursor.seq);
        let unseen = self.unseen.iter().filter(|commit| !self.visibility.sees(commit.xid));
        let is_behind = missed.iter().any(|commit| is_held(commit))
            || unseen.take_while(|commit| is_held(commit)).any(|commit| may_concern(commit, old));
        let seen = since.iter().filter(|commit| self.visibility.sees(commit.xid)).map(|commit| &commit.effects);
        (!is_behind && dirty_keys.cover(&DirtyKeys::raised(old, seen.clone())?)).then_some(())?;
        let scopes = [&*old.scope, &*new.scope];
        Some(Delta::across(scopes, &partial_resync.changes(scopes, seen)))
    }
}

fn replay(grant: &Grant, commits: &[&Arc<Commit>]) -> Option<Vec<Arc<Commit>>> {
    let concerning = || commits.iter().filter(|commit| may_concern(commit, grant)).copied().cloned().collect();
    (!commits.iter().any(|commit| invalidates(commit, grant))).then(concerning)
}

fn may_concern(commit: &Commit, Grant { scope, .. }: &Grant) -> bool {
    let changes = commit.effects.changes.iter().filter(|change| change.shape == scope.shape);
    changes.flat_map(|change| change.images()).any(|row| scope.filter.decide(row, &mut |_| None) != Some(false))
}

/// Whether the grant may not be the same on both sides of the commit.
fn invalidates(commit: &Commit, grant: &Grant) -> bool {
    DirtyKeys::raised(grant, std::iter::once(&commit.effects)) != Some(DirtyKeys::NONE)
}
