//! Makes joins take effect, when the stream of commits reaches their barrier.

use std::sync::Arc;
use std::time::SystemTime;

use shiprel::rpc::Grant;

use super::State;
use super::catch_up::{Setback, Timeline};
use super::frame::Frame;
use super::history::Tick;
use super::streams::Streams;
use crate::joins::{Answer, Held, Ticket};
use crate::log::{Cursor, Visibility};
use crate::outbox::Budget;

/// The most answers that are kept for one scope, and the most that one join asks for. Past that,
/// reading the rows again is quicker.
const MAX_ANSWERS: usize = 4096;

/// The joins that were read in one snapshot.
pub struct Arrivals {
    pub began: Tick,
    pub visibility: Visibility,
    /// A commit from here on was made after the snapshot was taken.
    pub wal_end: u64,
    pub answers: Vec<Answer>,
}

impl State {
    pub fn admit(&mut self, arrivals: Arrivals, barrier: Cursor, budget: &Budget) {
        let Arrivals { began, visibility, wal_end, answers } = arrivals;
        let still_stands = self.history.end_join(began);
        let unseen = self.history.unseen_by(&visibility).collect();
        let timeline = Timeline { history: &self.history, visibility: &visibility, wal_end, unseen, barrier };
        let now = SystemTime::now();
        for answer in answers.into_iter().filter(|answer| !answer.ticket.subscriber.outbox.has_ended()) {
            if let Err(expired) = answer.ticket.subscriber.request.caller.check(now) {
                answer.ticket.subscriber.fail(&expired);
                continue;
            }
            match if still_stands { timeline.catch_up(&answer) } else { Err(Setback::Overtaken) } {
                Ok(frame) => self.streams.advance(answer.ticket, answer.joined.grants, frame, budget),
                Err(Setback::Overtaken) => self.streams.join(answer.ticket.set_back()),
                Err(Setback::NoReplay) => self.streams.join_without_replay(answer.ticket),
            }
        }
    }
}

impl Streams {
    /// Nothing has tripped the grants since the ticket's cursor, so their answers hold from there on.
    ///
    /// A frame with open questions is owed until the next join has answered them. Each join thus
    /// moves the stream one barrier on, however fast new topics arrive.
    fn advance(&mut self, mut ticket: Ticket, grants: Vec<Grant>, frame: Frame, budget: &Budget) {
        ticket.held.iter_mut().zip(&grants).for_each(|(held, grant)| held.learn(grant));
        if let Some(owed) = ticket.owed.take() {
            if owed.send(&mut ticket, &grants, budget).is_err() {
                return self.join_without_replay(ticket);
            }
            if !ticket.subscriber.request.follows {
                return;
            }
        }
        for held in ticket.held.iter_mut().filter(|held| held.answers.len() > MAX_ANSWERS) {
            held.answers = Arc::default();
        }
        match frame.send(&mut ticket, &grants, budget) {
            Ok(()) if frame.parts.iter().any(|part| part.is_overtaken) => {
                for ((held, grant), part) in ticket.held.iter_mut().zip(&grants).zip(&frame.parts) {
                    held.tag = Some(grant.scope.tag());
                    if part.is_overtaken {
                        held.forget_scope();
                    }
                }
                self.join(Ticket { after: Some(frame.position), setbacks: 0, ..ticket });
            }
            Ok(()) if ticket.subscriber.request.follows => self.go_live(ticket, grants),
            Ok(()) => {}
            Err(questions) if questions.iter().any(|all| all.len() > MAX_ANSWERS) => {
                self.join_without_replay(ticket.set_back());
            }
            Err(questions) => {
                for ((held, grant), all) in ticket.held.iter_mut().zip(&grants).zip(questions) {
                    (held.tag, held.questions) = (Some(grant.scope.tag()), all.into_iter().collect());
                }
                self.join(Ticket { after: Some(frame.position), owed: Some(frame), setbacks: 0, ..ticket });
            }
        }
    }
}

impl Held {
    fn learn(&mut self, grant: &Grant) {
        if !self.questions.is_empty() {
            Arc::make_mut(&mut self.answers).extend(self.questions.drain(..).zip(grant.answers.iter().copied()));
        }
    }
}
