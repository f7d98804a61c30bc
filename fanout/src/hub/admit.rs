//! Makes joins take effect, when the stream of commits reaches their barrier.

use std::time::SystemTime;

use super::State;
use super::catch_up::{CatchUp, Setback, Timeline};
use super::history::Tick;
use crate::events;
use crate::joins::Answer;
use crate::log::{Cursor, Visibility};
use crate::outbox::Budget;

/// The joins that were read in one snapshot.
pub struct Arrivals {
    pub began: Tick,
    pub visibility: Visibility,
    pub answers: Vec<Answer>,
}

impl State {
    pub fn admit(&mut self, arrivals: Arrivals, barrier: Cursor, budget: &Budget) {
        let Arrivals { began, visibility, answers } = arrivals;
        let still_stands = self.history.end_join(began);
        let unseen: Vec<_> = self.history.unseen_by(&visibility).collect();
        let timeline = Timeline { history: &self.history, visibility: &visibility, unseen: &unseen, budget };
        let now = SystemTime::now();
        for answer in answers.into_iter().filter(|answer| !answer.ticket.subscriber.outbox.has_ended()) {
            if let Err(expired) = answer.ticket.subscriber.request.caller.check(now) {
                answer.ticket.subscriber.fail(&expired);
                continue;
            }
            match if still_stands { timeline.catch_up(&answer) } else { Err(Setback::Overtaken) } {
                Ok(catch_up) => {
                    send(&answer, &catch_up, barrier);
                    if answer.ticket.subscriber.request.follows {
                        let digests = catch_up.queries.into_iter().map(|part| part.digest);
                        self.streams.go_live(answer.ticket.id, answer.joined.grants.into_iter().zip(digests));
                    }
                }
                Err(Setback::Overtaken) => self.streams.join(answer.ticket.set_back()),
                Err(Setback::NoReplay) => {
                    answer.ticket.without_replay().into_iter().for_each(|ticket| self.streams.join(ticket))
                }
            }
        }
    }
}

fn send(answer: &Answer, catch_up: &CatchUp, barrier: Cursor) {
    let subscriber = &answer.ticket.subscriber;
    for (query, part) in catch_up.queries.iter().enumerate() {
        part.scope_event.iter().for_each(|event| subscriber.outbox.push(event.clone()));
        subscriber.push_rows(query, &part.chunks);
    }
    let progress = subscriber.request.client.as_ref().map(|_| &catch_up.progress);
    if subscriber.request.follows {
        subscriber.send(events::commit(barrier, progress));
    } else {
        // Every request has a barrier of its own, and naming it would defeat the ETag.
        subscriber.send(events::commit(catch_up.last_change.or(answer.ticket.after).unwrap_or(barrier), progress));
        subscriber.outbox.end();
    }
    subscriber.accept();
}
