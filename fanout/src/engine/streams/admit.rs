//! Makes resyncs take effect, when the stream of commits reaches their barrier.

use std::sync::Arc;

use shiprel::access::DirtyKeys;
use shiprel::protocol::rpc::Questions;

use super::registry::Streams;
use crate::engine::output::view_updates::ViewUpdates;
use crate::engine::position::{Cursor, Visibility};
use crate::engine::replay_buffer::{ReplayBuffer, Tick};
use crate::engine::resync::answer::Answer;
use crate::engine::resync::frame::{Frame, Part};
use crate::engine::resync::held::Basis;
use crate::engine::resync::send::Unsent;
use crate::engine::resync::task::ResyncTask;
use crate::engine::resync::timeline::{Retry, Timeline};
use crate::engine::timestamp::Timestamp;

/// The most answers that are kept for one scope, and the most that one resync asks for. Past that,
/// reading the rows again is quicker.
const MAX_ANSWERS: usize = 4096;

/// The resyncs that were read in one snapshot.
pub struct AnsweredBatch {
    pub began: Tick,
    pub visibility: Visibility,
    /// A commit from here on was made after the snapshot was taken.
    pub wal_end: u64,
    pub answers: Vec<Answer>,
}

impl Streams {
    pub fn admit(&mut self, batch: AnsweredBatch, barrier: Cursor, replay_buffer: &mut ReplayBuffer, now: Timestamp) {
        let AnsweredBatch { began, visibility, wal_end, answers } = batch;
        let still_stands = replay_buffer.end_resync(began);
        let unseen = replay_buffer.unseen_by(&visibility).collect();
        let timeline = Timeline { replay_buffer, visibility: &visibility, wal_end, unseen, barrier };
        let mut updates = ViewUpdates::default();

        for answer in answers.into_iter().filter(|answer| !answer.task.has_ended()) {
            if let Err(expired) = answer.task.subscriber.request.caller.check(now) {
                answer.task.subscriber.fail(&expired);
                continue;
            }
            if let Some(stream) = self.all.get_mut(&answer.task.id) {
                stream.is_link_matched |= answer.is_link_matched;
            }
            match if still_stands { timeline.catch_up(&answer, &mut updates) } else { Err(Retry::Overtaken) } {
                Ok(frame) => self.advance(answer.task, frame, barrier, replay_buffer),
                Err(Retry::Overtaken) => self.resync(answer.task.retried()),
                Err(Retry::NoReplay) => self.resync_without_replay(answer.task),
            }
        }
    }

    /// Nothing has affected the grants since the task's cursor, so their answers hold from there on.
    ///
    /// A frame with open questions is owed until the next resync has answered them. Each resync thus
    /// moves the stream one barrier on, however fast new topics arrive.
    fn advance(&mut self, mut task: ResyncTask, frame: Frame, barrier: Cursor, log: &ReplayBuffer) {
        task.held.iter_mut().zip(&frame.parts).for_each(|(held, part)| held.learn(&part.grant));
        if let Some(owed) = task.owed.take() {
            if self.send(&owed, &mut task, log).is_err() {
                return self.resync_without_replay(task);
            }
            if !task.subscriber.request.follows {
                return;
            }
        }
        for held in task.held.iter_mut().filter(|held| held.answers.len() > MAX_ANSWERS) {
            held.answers = Arc::default();
        }
        let questions = match self.send(&frame, &mut task, log) {
            Ok(()) => Vec::new(),
            Err(Unsent::Questions(questions)) if questions.iter().all(|all| all.len() <= MAX_ANSWERS) => questions,
            Err(_) => return self.resync_without_replay(task.retried()),
        };
        let (is_owed, mut questions) = (!questions.is_empty(), questions.into_iter());
        for (held, Part { grant, view, .. }) in task.held.iter_mut().zip(&frame.parts) {
            held.view = view.as_ref().map(|(view, _)| view.clone());
            held.basis = match questions.next().filter(|all| !all.is_empty()) {
                Some(all) => Basis::Tag(Questions { tag: grant.scope.tag(), all: all.into_iter().collect() }),
                None => Basis::Grant(grant.clone(), DirtyKeys::NONE),
            };
        }
        let task = ResyncTask { after: Some(frame.position), retries: 0, lock_waits: 0, ..task };
        if is_owed || frame.position != barrier {
            self.resync(ResyncTask { owed: is_owed.then_some(frame), ..task });
        } else if task.subscriber.request.follows {
            self.go_live(task);
        }
    }

    /// Sends the frame, with what became of the stream's `refresh` queries.
    fn send(&mut self, frame: &Frame, task: &mut ResyncTask, log: &ReplayBuffer) -> Result<(), Unsent> {
        frame.send(task, |ResyncTask { id, subscriber, held, .. }| {
            let Some(stream) = self.all.get(id) else { return false };
            let queries = frame.parts.iter().map(|part| &part.grant).zip(held);
            let queries = queries.filter(|(_, held)| stream.place(held.query.number).is_some());
            self.refreshes.pass_frame((*id, subscriber), queries, frame.position, log)
        })
    }
}
