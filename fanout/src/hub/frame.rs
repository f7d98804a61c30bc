//! The events that bring a stream up to one commit, in one step.

use std::collections::HashSet;
use std::sync::Arc;

use shiprel::rpc::{Grant, Progress, Question};

use super::delta::Delta;
use crate::events;
use crate::joins::{Held, Rows, Ticket};
use crate::log::{Commit, Cursor};
use crate::outbox::Budget;

pub struct Frame {
    pub parts: Vec<Part>,
    pub progress: Progress,
    /// Where its replays begin, and where it ends.
    pub start: Option<Cursor>,
    pub position: Cursor,
}

/// For one query: a snapshot, or else what the client holds, and then some commits.
pub struct Part {
    pub rows: Option<Rows>,
    pub commits: Vec<Arc<Commit>>,
    /// Its grant does not hold up to the barrier, so the frame ends early.
    pub is_overtaken: bool,
}

impl Frame {
    /// Sends all of it and notes what the client then holds, or sends nothing and returns what
    /// Postgres must be asked first, for each query.
    pub fn send(&self, ticket: &mut Ticket, grants: &[Grant], budget: &Budget) -> Result<(), Vec<HashSet<Question>>> {
        let deltas = |((part, grant), held): ((&Part, &Grant), &Held)| {
            let mut unanswered = Vec::new();
            let delta =
                |commit: &Arc<Commit>| Delta::of(&grant.scope, &held.answers, &commit.effects.changes, &mut unanswered);
            (part.commits.iter().map(delta).collect::<Vec<_>>(), HashSet::from_iter(unanswered))
        };
        let (all, questions): (Vec<_>, Vec<_>) = self.parts.iter().zip(grants).zip(&ticket.held).map(deltas).unzip();
        if !questions.iter().all(HashSet::is_empty) {
            return Err(questions);
        }

        let subscriber = &ticket.subscriber;
        // Every request has a barrier of its own, and naming it would defeat the ETag of a replay.
        let mut cursor = self.start.filter(|_| !subscriber.request.follows).unwrap_or(self.position);
        for (query, ((part, deltas), held)) in self.parts.iter().zip(all).zip(&mut ticket.held).enumerate() {
            // Others will share this digest, so it cannot be one that the client gave.
            held.digest.take_if(|_| ticket.is_first);
            if let Some(rows) = &part.rows {
                subscriber.outbox.push(rows.scope_event.clone());
                subscriber.push_rows(query, &rows.chunks);
                held.digest = Some(rows.digest.clone());
            }
            for (commit, mut delta) in part.commits.iter().zip(deltas).filter(|(_, delta)| !delta.is_empty()) {
                delta.apply(&mut held.digest);
                subscriber.push_rows(query, &delta.take_chunks(budget));
                cursor = std::cmp::max_by_key(cursor, commit.cursor, |cursor| cursor.seq);
            }
        }
        subscriber.send(events::commit(cursor, subscriber.request.author().map(|_| &self.progress)));
        if !subscriber.request.follows {
            subscriber.outbox.end();
        }
        subscriber.accept();
        ticket.is_first = false;
        Ok(())
    }
}
