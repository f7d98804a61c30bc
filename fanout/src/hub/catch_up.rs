//! Carries a join's answer forward to its barrier.
//!
//! A snapshot has no place in commit order: it can see a later commit and miss an earlier one. The
//! rows that it read, followed by the commits that it missed, are the state at the barrier.

use std::sync::Arc;

use bytes::Bytes;
use shiprel::commit::Effects;
use shiprel::digest::Digest;
use shiprel::rpc::{Grant, Progress};

use super::delta::Delta;
use super::history::History;
use crate::joins::{Answer, Rows};
use crate::log::{Commit, Cursor, Visibility};
use crate::outbox::Budget;

/// What to send, and what the client will then hold.
pub struct CatchUp {
    pub queries: Vec<Part>,
    pub progress: Progress,
    /// The last commit that brought rows.
    pub last_change: Option<Cursor>,
}

#[derive(Default)]
pub struct Part {
    pub scope_event: Option<Bytes>,
    pub chunks: Vec<Bytes>,
    pub digest: Option<Arc<Digest>>,
}

pub enum Setback {
    /// Access changed or a table was reset, and the snapshot missed it.
    Overtaken,
    /// The client's cursor is no basis for a replay.
    NoReplay,
}

pub struct Timeline<'a> {
    pub history: &'a History,
    pub visibility: &'a Visibility,
    /// Every commit from the first that the snapshot does not see.
    pub unseen: &'a [&'a Commit],
    pub budget: &'a Budget,
}

impl Timeline<'_> {
    pub fn catch_up(&self, answer: &Answer) -> Result<CatchUp, Setback> {
        let mut result = CatchUp { queries: Vec::new(), progress: answer.joined.progress.clone(), last_change: None };
        for (grant, rows) in answer.joined.grants.iter().zip(&answer.rows) {
            let missed = self.missed(grant)?;
            let (mut part, deltas) = match rows {
                Some(Rows { scope_event, chunks, digest }) => (
                    Part {
                        scope_event: Some(scope_event.clone()),
                        chunks: chunks.clone(),
                        digest: Some(digest.clone()),
                    },
                    missed,
                ),
                None => (Part::default(), self.replay(grant, answer.ticket.after)?),
            };
            for (cursor, delta) in deltas {
                part.chunks.extend(delta.finish(part.digest.as_mut().map(Arc::make_mut), self.budget));
                result.last_change = result.last_change.filter(|last| last.seq > cursor.seq).or(Some(cursor));
            }
            result.queries.push(part);
        }

        let author = answer.ticket.subscriber.request.author();
        let missed = self.unseen.iter().filter(|commit| !self.visibility.sees(commit.xid));
        for receipt in missed.flat_map(|commit| &commit.effects.receipts).filter(|receipt| receipt.author() == author) {
            result.progress.add(receipt);
        }
        Ok(result)
    }

    fn missed(&self, grant: &Grant) -> Result<Vec<(Cursor, Delta)>, Setback> {
        let mut deltas = Vec::new();
        for commit in self.unseen {
            let is_missed = !self.visibility.sees(commit.xid);
            // A grant that the snapshot saw must not expose a version that an earlier commit replaced.
            if (is_missed || !deltas.is_empty()) && voids(&commit.effects, grant) {
                return Err(Setback::Overtaken);
            }
            if is_missed {
                deltas.extend(delta(commit, grant));
            }
        }
        Ok(deltas)
    }

    fn replay(&self, grant: &Grant, after: Option<Cursor>) -> Result<Vec<(Cursor, Delta)>, Setback> {
        let commits = after.and_then(|cursor| self.history.after(cursor)).ok_or(Setback::NoReplay)?;
        if commits.clone().any(|commit| voids(&commit.effects, grant)) {
            return Err(Setback::NoReplay);
        }
        Ok(commits.filter_map(|commit| delta(commit, grant)).collect())
    }
}

fn delta(commit: &Commit, grant: &Grant) -> Option<(Cursor, Delta)> {
    let delta = Delta::of(&grant.scope, &commit.effects.changes);
    (!delta.is_empty()).then_some((commit.cursor, delta))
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
