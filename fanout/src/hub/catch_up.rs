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
    /// Every commit from the first that the snapshot does not see.
    pub unseen: Vec<&'a Arc<Commit>>,
    pub barrier: Cursor,
}

impl Timeline<'_> {
    pub fn catch_up(&self, answer: &Answer) -> Result<Frame, Setback> {
        let mut parts = Vec::new();
        for (grant, rows) in answer.joined.grants.iter().zip(&answer.rows) {
            let missed = self.missed(grant)?;
            let commits = if rows.is_some() { missed } else { self.replay(grant, answer.ticket.after)? };
            parts.push(Part { rows: rows.clone(), commits });
        }

        let mut progress = answer.joined.progress.clone();
        let request = &answer.ticket.subscriber.request;
        let missed = self.unseen.iter().filter(|commit| !self.visibility.sees(commit.xid));
        let receipts = missed.flat_map(|commit| &commit.effects.receipts);
        receipts.filter(|receipt| receipt.author() == request.author()).for_each(|receipt| progress.add(receipt));

        // Every request has a barrier of its own, and naming it would defeat the ETag of a replay.
        let fixed = answer.ticket.after.filter(|_| !request.follows);
        Ok(Frame { parts, progress, cursor: fixed.unwrap_or(self.barrier) })
    }

    fn missed(&self, grant: &Grant) -> Result<Vec<Arc<Commit>>, Setback> {
        let mut missed = Vec::new();
        for &commit in &self.unseen {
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

    fn replay(&self, grant: &Grant, after: Option<Cursor>) -> Result<Vec<Arc<Commit>>, Setback> {
        let commits = after.and_then(|cursor| self.history.after(cursor)).ok_or(Setback::NoReplay)?;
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
