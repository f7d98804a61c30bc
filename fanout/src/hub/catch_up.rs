//! Carries a join's answer forward to its barrier.
//!
//! A snapshot has no place in commit order: it can see a later commit and miss an earlier one. The
//! rows that it read, followed by the commits that it missed, are the state at the barrier.

use std::sync::Arc;

use shiprel::commit::Effects;
use shiprel::rpc::Grant;

use super::frame::{Frame, Part};
use super::history::History;
use crate::joins::Answer;
use crate::log::{Commit, Cursor, Visibility};

pub enum Setback {
    /// Access changed or a table was reset, and the snapshot missed it.
    Overtaken,
    /// The cursor is no basis for a replay.
    NoReplay,
}

pub struct Timeline<'a> {
    pub history: &'a History,
    pub visibility: &'a Visibility,
    pub wal_end: u64,
    /// Every commit from the first that the snapshot does not see.
    pub unseen: Vec<&'a Arc<Commit>>,
    pub barrier: Cursor,
}

impl Timeline<'_> {
    pub fn catch_up(&self, answer: &Answer) -> Result<Frame, Setback> {
        let (request, grants) = (&answer.ticket.subscriber.request, &answer.joined.grants);
        let position = if request.follows { self.last_holding(grants)? } else { self.barrier };
        let (unseen, later) =
            self.unseen.split_at(self.unseen.partition_point(|commit| commit.cursor.seq <= position.seq));
        let mut parts = Vec::new();
        for (grant, rows) in grants.iter().zip(&answer.rows) {
            let missed = self.missed(unseen, grant)?;
            let commits = if rows.is_some() { missed } else { self.replay(grant, answer.ticket.after, position)? };
            let is_overtaken = later.iter().any(|commit| voids(&commit.effects, grant));
            parts.push(Part { rows: rows.clone(), commits, is_overtaken });
        }

        let mut progress = answer.joined.progress.clone();
        let missed = unseen.iter().filter(|commit| !self.visibility.sees(commit.xid));
        let receipts = missed.flat_map(|commit| &commit.effects.receipts);
        receipts.filter(|receipt| receipt.author() == request.author()).for_each(|receipt| progress.add(receipt));
        Ok(Frame { parts, progress, start: answer.ticket.after, position })
    }

    /// The barrier, unless a commit made after the snapshot has voided a grant. The answer is still
    /// good up to there, and sending it keeps a stream moving whose grants never last a whole join.
    fn last_holding(&self, grants: &[Grant]) -> Result<Cursor, Setback> {
        let mut newer = self.unseen.iter().filter(|commit| commit.cursor.seq >= self.wal_end);
        match newer.find(|commit| grants.iter().any(|grant| voids(&commit.effects, grant))) {
            Some(commit) => self.history.before(commit.cursor).ok_or(Setback::Overtaken),
            None => Ok(self.barrier),
        }
    }

    fn missed(&self, unseen: &[&Arc<Commit>], grant: &Grant) -> Result<Vec<Arc<Commit>>, Setback> {
        let mut missed = Vec::new();
        for &commit in unseen {
            let is_missed = !self.visibility.sees(commit.xid);
            // A grant that the snapshot saw must not expose a version that an earlier commit replaced.
            if (is_missed || !missed.is_empty()) && voids(&commit.effects, grant) {
                return Err(Setback::Overtaken);
            }
            if is_missed && may_concern(commit, grant) {
                missed.push(commit.clone());
            }
        }
        Ok(missed)
    }

    fn replay(&self, grant: &Grant, after: Option<Cursor>, until: Cursor) -> Result<Vec<Arc<Commit>>, Setback> {
        let commits = after.and_then(|cursor| self.history.after(cursor)).ok_or(Setback::NoReplay)?;
        let commits = commits.take_while(|commit| commit.cursor.seq <= until.seq);
        if commits.clone().any(|commit| voids(&commit.effects, grant)) {
            return Err(Setback::NoReplay);
        }
        Ok(commits.filter(|commit| may_concern(commit, grant)).cloned().collect())
    }
}

fn may_concern(commit: &Commit, Grant { scope, .. }: &Grant) -> bool {
    let changes = commit.effects.changes.iter().filter(|change| change.shape == scope.shape);
    changes.flat_map(|change| change.images()).any(|row| scope.filter.decide(row, &mut |_| None) != Some(false))
}

/// Whether the grant may not be the same on both sides of the commit.
fn voids(effects: &Effects, grant: &Grant) -> bool {
    effects.redeclared
        || effects.resets.contains(&grant.scope.shape)
        || grant
            .tripwires
            .iter()
            .any(|wire| effects.resets.contains(&wire.shape) || effects.changes.iter().any(|change| change.trips(wire)))
}
