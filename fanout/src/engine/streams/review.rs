//! Decides what a resync must ask Postgres, just before it does.

use shiprel::access::DirtyKeys;

use super::registry::Streams;
use crate::engine::replay_buffer::ReplayBuffer;
use crate::engine::resync::held::Basis;
use crate::engine::resync::task::{MAX_RETRIES, ResyncTask};
use crate::engine::resync::validity::raised;

impl Streams {
    /// Notes what the commits since the task's cursor have done to its grants, and gives it the stream's queries.
    pub fn review(&mut self, mut task: ResyncTask, replay_buffer: &ReplayBuffer) -> Option<ResyncTask> {
        let since = task.replay(replay_buffer);
        let mut is_unchanged = true;
        for held in &mut task.held {
            let Basis::Grant(grant, dirty_keys) = &mut held.basis else { continue };
            match since.clone().and_then(|commits| raised(grant, commits.map(|commit| &**commit))) {
                Some(raised) if raised == DirtyKeys::NONE && task.retries < 2 * MAX_RETRIES => *dirty_keys = raised,
                // The answers of a scope with Postgres checks go with its grant.
                Some(raised) if task.retries < MAX_RETRIES && grant.scope.postgres_checks.is_none() => {
                    *dirty_keys = if grant.slack > 0 { raised } else { DirtyKeys::Total };
                }
                _ => held.forget_scope(),
            }
            is_unchanged &= held.clean_grant().is_some();
        }
        task.since = since.filter(|_| task.held.iter().any(|held| held.view.is_some())).map(|it| it.cloned().collect());
        match task.owed {
            // The client's rows are not yet those of the cursor.
            Some(_) if !is_unchanged => task = task.without_replay()?,
            Some(_) => return Some(task),
            None => {}
        }
        self.take_changes(&mut task);
        Some(task)
    }
}
