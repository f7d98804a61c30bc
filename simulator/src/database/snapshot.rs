//! What a transaction sees. Like a snapshot of Postgres, it can see a later commit and miss an earlier one.

use shiprel::protocol::rpc::Progress;

use super::log::Log;
use super::state::State;

pub struct Snapshot<'m> {
    pub state: State<'m>,
    /// It sees the commits before this one, but for those that are `running`.
    pub end: usize,
    pub running: Vec<usize>,
}

impl<'m> Snapshot<'m> {
    pub fn take(log: &Log<'m>, now: i64) -> Self {
        let end = log.commits.len();
        let running: Vec<_> = (0..end).filter(|at| log.commits[*at].visible_from > now).collect();
        let first_missed = running.first().copied().unwrap_or(end);
        let mut state = log.commits[first_missed - 1].state.clone();
        for commit in log.commits[first_missed..].iter().filter(|commit| commit.visible_from <= now) {
            for change in &commit.changes {
                state.replace(change.relation, change.old.as_ref(), change.new.clone());
            }
            if !commit.regranted.is_empty() {
                state.revoked = commit.state.revoked.clone();
            }
        }
        Self { state, end, running }
    }

    /// How far a client's writes have come, with the outcomes that it has not acknowledged.
    pub fn progress(&self, log: &Log, user: &str, client: &str) -> Progress {
        let seen = log.commits[..self.end].iter().enumerate().filter(|(at, _)| !self.running.contains(at));
        let receipts = seen.filter_map(|(_, commit)| commit.receipt.as_ref());
        let (mut progress, acknowledged) = (Progress::default(), log.acknowledged(user, client));
        receipts.filter(|receipt| receipt.author() == Some((user, client))).for_each(|receipt| progress.add(receipt));
        progress.outcomes.retain(|(n, _)| *n > acknowledged);
        progress
    }
}
