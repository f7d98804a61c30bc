//! The steps of a rerun, in order.

use super::refresh::pacing::RerunLimits;
use super::refresh::rerun::{RerunFailure, RerunResult, RerunTask};
use super::state::Engine;
use super::timestamp::Timestamp;

impl Engine {
    pub fn limit_reruns(&mut self, limits: RerunLimits) {
        self.streams.refreshes.queue.limit(limits);
    }

    /// When to call `next_rerun`. Any other call may change it, and it may be in the past.
    pub fn next_rerun_time(&self) -> Option<Timestamp> {
        self.streams.refreshes.queue.next_start()
    }

    /// Call it until it gives nothing. Take each task's snapshot afterwards, and follow it with `expect_rerun` or
    /// `fail_rerun`.
    pub fn next_rerun(&mut self, now: Timestamp) -> Option<RerunTask> {
        self.streams.refreshes.queue.next_rerun(&mut self.replay_buffer, now)
    }

    /// Whether any stream still waits for it.
    pub fn wants_rerun(&self, task: &RerunTask) -> bool {
        self.streams.refreshes.queue.is_wanted(task)
    }

    /// It is tried again, or the streams that it concerns end.
    pub fn fail_rerun(&mut self, task: RerunTask, failure: RerunFailure, now: Timestamp) {
        for (id, error) in self.streams.refreshes.queue.fail(task, failure, &mut self.replay_buffer, now) {
            self.streams.fail(id, &error);
        }
    }

    /// Holds the result until barrier `number` is streamed, which must be committed after this.
    pub fn expect_rerun(&mut self, number: u128, task: RerunTask, result: RerunResult, now: Timestamp) {
        let answered = self.streams.refreshes.queue.answer(task, result, now);
        self.reruns.insert(number, answered);
        if !self.is_reading {
            self.abandon_rerun(number, now);
        }
    }

    /// For a barrier that may not come.
    pub fn abandon_rerun(&mut self, number: u128, now: Timestamp) {
        if let Some(answered) = self.reruns.remove(&number) {
            self.streams.refreshes.queue.abandon(answered, &mut self.replay_buffer, Some(now));
        }
    }

    /// How many `refresh` queries wait for a result, and the time of the oldest commit that one of them lacks.
    pub fn stale_results(&self) -> (usize, Option<Timestamp>) {
        self.streams.refreshes.queue.stale()
    }
}
