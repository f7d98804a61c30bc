//! Keeps each commit from clients until the synchronous standbys that it waits for have confirmed it.
//!
//! Such a commit says so itself, and any other passes with no query, unless it comes behind one.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, stream};
use shiprel::log::fact::Confirmation;
use tokio::time::{Instant, sleep};

use super::monitor::{Monitor, Standbys};
use super::slot::Slot;
use super::step::Step;
use crate::engine::{Commit, Visibility};
use crate::error::Error;

/// Past this the slot is left unread, and Postgres keeps the rest.
const MAX_HELD_BYTES: usize = 32 << 20;
/// A standby that takes longer than this is away, so it is asked about less often, and resyncs go on without it.
const PATIENCE: Duration = Duration::from_millis(25);

pub struct StandbyGate {
    /// As a stream, a read that is not ready yet loses nothing.
    slot: BoxStream<'static, Result<Step, Error>>,
    /// Each with the position at which it ends.
    held: VecDeque<(Commit, u64)>,
    held_bytes: usize,
    standbys: Option<Standbys>,
    /// How far the slot has been read, and how far that has been given out.
    read: u64,
    reach: u64,
    /// The last commit whose barriers have gone ahead.
    passed: u64,
    /// Since when nothing has been given out.
    stalled: Option<Instant>,
}

impl StandbyGate {
    pub fn new(slot: Slot) -> Self {
        let slot = stream::unfold(slot, |mut slot| async move { Some((slot.next().await, slot)) }).boxed();
        Self { slot, held: VecDeque::new(), held_bytes: 0, standbys: None, read: 0, reach: 0, passed: 0, stalled: None }
    }

    /// Gives each commit in order, and answers at least once a second.
    pub async fn next(&mut self, monitor: &Monitor<'_>) -> Result<Step, Error> {
        if self.held.is_empty() {
            let step = self.slot.next().await.expect("a slot has no end")?;
            self.hold(step);
        }
        while !self.may_release() {
            if let Some(since) = self.stalled {
                sleep((since.elapsed() / 4).min(PATIENCE)).await;
            }
            while self.held_bytes < MAX_HELD_BYTES
                && let Some(step) = self.slot.next().now_or_never().flatten()
            {
                self.hold(step?);
            }
            let (standbys, visibility) = monitor.standbys().await?;
            self.standbys = Some(standbys);
            if !self.may_release() && self.stalled.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Ok(Step { commit: None, reach: self.reach, barriers: self.passing(&visibility) });
            }
        }
        let released = self.held.pop_front();
        self.held_bytes -= released.as_ref().map_or(0, |(commit, _)| size_bytes(commit));
        self.reach = released.as_ref().filter(|_| !self.held.is_empty()).map_or(self.read, |(_, end)| *end);
        self.stalled = None;
        Ok(Step { commit: released.map(|(commit, _)| commit), reach: self.reach, barriers: Vec::new() })
    }

    fn hold(&mut self, Step { commit, reach, .. }: Step) {
        self.held_bytes += commit.as_ref().map_or(0, size_bytes);
        self.held.extend(commit.map(|commit| (commit, reach)));
        self.read = reach;
    }

    fn may_release(&self) -> bool {
        let Some((commit, end)) = self.held.front() else { return true };
        let is_confirmed = |awaited: Confirmation| self.standbys.is_some_and(|all| all.have(awaited, *end));
        commit.effects.awaited.is_none_or(is_confirmed)
    }

    /// The new barriers whose resyncs cannot have seen a held commit, since this later snapshot does not.
    fn passing(&mut self, visibility: &Visibility) -> Vec<u128> {
        let commits = self.held.iter().map(|(commit, _)| commit);
        let unseen = commits.take_while(|commit| commit.effects.is_empty() || !visibility.sees(commit.xid));
        let new: Vec<_> = unseen.filter(|commit| commit.cursor.seq > self.passed).collect();
        self.passed = new.last().map_or(self.passed, |last| last.cursor.seq);
        new.into_iter().flat_map(|commit| commit.effects.barriers.iter().copied()).collect()
    }
}

fn size_bytes(commit: &Commit) -> usize {
    size_of::<Commit>() + commit.effects.size_bytes
}
