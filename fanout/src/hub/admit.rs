//! Makes joins take effect, when the stream of commits reaches their barrier.

use std::sync::Arc;
use std::time::SystemTime;

use shiprel::access::{DirtyKeys, Grant};
use shiprel::protocol::rpc::Questions;

use super::State;
use super::catch_up::{Setback, Timeline};
use super::frame::{Frame, Part, Unsent};
use super::history::Tick;
use super::streams::Streams;
use crate::joins::{Answer, Basis, Held, Ticket};
use crate::log::{Cursor, Visibility};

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
    pub fn admit(&mut self, arrivals: Arrivals, barrier: Cursor) {
        let Arrivals { began, visibility, wal_end, answers } = arrivals;
        let still_stands = self.history.end_join(began);
        let unseen = self.history.unseen_by(&visibility).collect();
        let timeline = Timeline { history: &self.history, visibility: &visibility, wal_end, unseen, barrier };
        let now = SystemTime::now();
        for answer in answers.into_iter().filter(|answer| !answer.ticket.has_ended()) {
            if let Err(expired) = answer.ticket.subscriber.request.caller.check(now) {
                answer.ticket.subscriber.fail(&expired);
                continue;
            }
            if let Some(stream) = self.streams.all.get_mut(&answer.ticket.id) {
                stream.is_link_matched |= answer.is_link_matched;
            }
            match if still_stands { timeline.catch_up(&answer) } else { Err(Setback::Overtaken) } {
                Ok(frame) => self.streams.advance(answer.ticket, frame, barrier),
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
    fn advance(&mut self, mut ticket: Ticket, frame: Frame, barrier: Cursor) {
        ticket.held.iter_mut().zip(&frame.parts).for_each(|(held, part)| held.learn(&part.grant));
        if let Some(owed) = ticket.owed.take() {
            if owed.send(&mut ticket).is_err() {
                return self.join_without_replay(ticket);
            }
            if !ticket.subscriber.request.follows {
                return;
            }
        }
        for held in ticket.held.iter_mut().filter(|held| held.answers.len() > MAX_ANSWERS) {
            held.answers = Arc::default();
        }
        let questions = match frame.send(&mut ticket) {
            Ok(()) => Vec::new(),
            Err(Unsent::Questions(questions)) if questions.iter().all(|all| all.len() <= MAX_ANSWERS) => questions,
            Err(_) => return self.join_without_replay(ticket.set_back()),
        };
        let (is_owed, mut questions) = (!questions.is_empty(), questions.into_iter());
        for (held, Part { grant, .. }) in ticket.held.iter_mut().zip(&frame.parts) {
            held.basis = match questions.next().filter(|all| !all.is_empty()) {
                Some(all) => Basis::Tag(Questions { tag: grant.scope.tag(), all: all.into_iter().collect() }),
                None => Basis::Grant(grant.clone(), DirtyKeys::NONE),
            };
        }
        let ticket = Ticket { after: Some(frame.position), setbacks: 0, lock_waits: 0, ..ticket };
        if is_owed || frame.position != barrier {
            self.join(Ticket { owed: is_owed.then_some(frame), ..ticket });
        } else if ticket.subscriber.request.follows {
            self.go_live(ticket);
        }
    }
}

impl Held {
    fn learn(&mut self, grant: &Grant) {
        if let Basis::Tag(Questions { all, .. }) = &mut self.basis
            && !all.is_empty()
        {
            Arc::make_mut(&mut self.answers).extend(all.drain(..).zip(grant.answers.iter().copied()));
        }
    }
}
