//! Carries a resync's answer forward to its barrier.
//!
//! A snapshot has no place in commit order: it can see a later commit and miss an earlier one. The
//! rows that it read, followed by the commits that it missed, are the state at the barrier.

use std::sync::Arc;

use shiprel::access::{Grant, PartialResync};
use shiprel::log::fact::Receipt;

use super::answer::{Answer, Found};
use super::frame::{Frame, Part, Start};
use super::held::{Basis, Held};
use super::timeline::{Retry, Timeline};
use super::validity::{invalidates, raised};
use super::view_catch_up::Steps;
use crate::engine::output::delta::Delta;
use crate::engine::output::view_updates::ViewUpdates;
use crate::engine::position::{Commit, Cursor};

impl Timeline<'_> {
    pub fn catch_up(
        &self,
        Answer { task, progress, grants, .. }: &Answer,
        updates: &mut ViewUpdates,
    ) -> Result<Frame, Retry> {
        let request = &task.subscriber.request;
        let steps = |(_, found): &(_, Found)| match found {
            Found::View(view) => self.steps(task, view, updates),
            _ => Ok(Steps::default()),
        };
        let steps = grants.iter().map(steps).collect::<Result<Vec<_>, _>>()?;
        let stop = steps.iter().filter_map(|steps| steps.stop).min_by_key(|stop| stop.seq);
        let position =
            if request.follows { self.last_holding(grants, stop, task.resumes_from())? } else { self.barrier };
        let unseen = &self.unseen[..self.unseen.partition_point(|commit| commit.cursor.seq <= position.seq)];
        let since = task.replay(self.replay_buffer);
        let since = since.map(|all| Vec::from_iter(all.take_while(|commit| commit.cursor.seq <= position.seq)));

        let (mut parts, mut room_bytes) = (Vec::new(), task.subscriber.account().room_bytes().unwrap_or_default());
        for (((grant, found), held), steps) in grants.iter().zip(&task.held).zip(steps) {
            let mut view = None;
            let missed = self.missed(unseen, grant)?;
            // The next resync looks at a grant again. A tag says too little for that.
            let retry = if matches!(held.basis, Basis::Tag(_)) { Retry::NoReplay } else { Retry::Overtaken };
            let (start, commits) = match found {
                Found::Rows(rows) => (Start::Rows(rows.clone()), missed),
                Found::View(found) => {
                    if held.clean_grant().is_some() {
                        since.as_ref().and_then(|since| replay(grant, since)).ok_or(retry)?;
                    }
                    let (mut last, mut deltas) = (found.sent.clone(), Vec::new());
                    for (_, next, delta) in steps.all.into_iter().take_while(|(at, ..)| at.seq <= position.seq) {
                        last = next;
                        deltas.push(delta);
                    }
                    view = Some((last, deltas));
                    (found.start.clone(), Vec::new())
                }
                Found::Rerun => (Start::Held, Vec::new()),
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
            parts.push(Part { grant: grant.clone(), start, commits, view });
        }

        let is_own = |receipt: &&Receipt| receipt.author() == request.author();
        let mut progress = progress.clone();
        let missed = unseen.iter().filter(|commit| !self.visibility.sees(commit.xid));
        let untold: Vec<_> = if task.needs_grants() { missed.collect() } else { since.iter().flatten().collect() };
        for commit in untold {
            for receipt in commit.effects.receipts.iter().filter(is_own) {
                if self.replay_buffer.is_summarised(commit) {
                    return Err(Retry::Overtaken);
                }
                progress.add(receipt);
            }
        }
        let has_receipts =
            since.is_none_or(|since| since.iter().flat_map(|commit| &commit.effects.receipts).any(|it| is_own(&it)));
        let progress = (has_receipts || task.is_first).then_some(progress);
        Ok(Frame { parts, progress, start: task.after, position })
    }

    /// The barrier, unless a commit that follows the snapshot has invalidated a grant, or is the `stop` of a view.
    /// The answer is still good up to there, and sending it keeps a stream moving whose grants never last a whole resync.
    ///
    /// A new stream's client may have had any commit made before the snapshot, so only a later one counts for it.
    fn last_holding(
        &self,
        grants: &[(Arc<Grant>, Found)],
        stop: Option<Cursor>,
        after: Option<Cursor>,
    ) -> Result<Cursor, Retry> {
        if self.unseen.iter().any(|commit| self.visibility.misses_ddl(commit)) {
            return Err(Retry::Overtaken);
        }
        let is_seen = |commit: &Commit| self.visibility.sees(commit.xid) && !commit.effects.is_empty();
        let last_seen = self.unseen.iter().rfind(|commit| is_seen(commit)).map_or(0, |commit| commit.cursor.seq);
        let first_seq = after.map_or(self.wal_end, |after| after.seq.max(last_seen) + 1);
        let mut newer = self.unseen.iter().filter(|commit| commit.cursor.seq >= first_seq);
        let invalidating = newer.find(|commit| grants.iter().any(|(grant, _)| invalidates(commit, grant)));
        let Some(end) = invalidating.map(|commit| commit.cursor).into_iter().chain(stop).min_by_key(|end| end.seq)
        else {
            return Ok(self.barrier);
        };
        let is_stuck = |position: &Cursor| Some(*position) == after && end.seq < self.wal_end;
        let position = self.replay_buffer.before(end).filter(|position| end.seq >= first_seq && !is_stuck(position));
        position.ok_or(Retry::Overtaken)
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
        let seen = since.iter().filter(|commit| self.visibility.sees(commit.xid)).map(|commit| &***commit);
        (!is_behind && dirty_keys.cover(&raised(old, seen.clone())?)).then_some(())?;
        let scopes = [&*old.scope, &*new.scope];
        Some(Delta::across(scopes, &partial_resync.changes(scopes, seen.map(|commit| &commit.effects))))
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
