//! Changes to the queries of an open stream.

use std::collections::BTreeSet;

use shiprel::protocol::messages::{ApiError, ErrorCode, MAX_QUERIES};

use super::registry::Streams;
use crate::engine::output::subscriber::Query;
use crate::engine::position::Cursor;
use crate::engine::requests::queries::QueryChange;
use crate::engine::resync::held::Held;
use crate::engine::resync::task::ResyncTask;
use crate::engine::routing::slot::Slot;
use crate::engine::stream_id::StreamName;

impl Streams {
    /// The rows of the added queries come in one frame, on the stream. Live streams are current as of `head`.
    pub fn change_queries(&mut self, change: QueryChange, user: &str, head: Option<Cursor>) -> Result<(), ApiError> {
        let QueryChange { name: StreamName(id, secret), first, added, mut dropped } = change;

        let stream = self.all.get_mut(&id).filter(|stream| {
            let request = &stream.subscriber.request;
            request.secret == secret && request.caller.identity.user == user && !stream.subscriber.outbox.has_ended()
        });
        let stream = stream.ok_or_else(|| ErrorCode::UnknownStream.because("this node does not have that stream"))?;
        if first != stream.next_query {
            let message = format!("the stream's next query has the number {}, not {first}", stream.next_query);
            return Err(ErrorCode::OutOfOrder.because(message));
        }
        // A query that goes before it has taken over from another takes that one with it.
        for held in stream.added.iter().rev() {
            dropped.extend(held.replaces.filter(|_| dropped.contains(&held.query.number)));
        }
        let is_dropped = |query: &Query| dropped.contains(&query.number);
        let ending: BTreeSet<_> = stream.added.iter().chain(&added).filter_map(|held| held.replaces).collect();
        let stays = |query: &Query| !is_dropped(query) && !ending.contains(&query.number);
        let staying = stream.slots.iter().filter(|slot| stays(&slot.query)).count();
        if staying + added.len() > MAX_QUERIES || stream.slots.len() - staying > 2 * MAX_QUERIES {
            return Err(ErrorCode::TooLarge.because(format!("a stream has at most {MAX_QUERIES} queries")));
        }

        let lost = stream.slots.extract_if(.., |slot| is_dropped(&slot.query));
        let has_lost = lost.map(|mut slot| slot.clear(id, &mut self.routes)).count() > 0;
        dropped.iter().for_each(|&query| self.refreshes.drop_query(id, query));
        stream.next_query += added.len();
        stream.added.retain(|held| !is_dropped(&held.query));
        stream.deferred.retain(|held| !is_dropped(&held.query));
        stream.slots.extend(added.iter().map(|held| Slot::new(held.query.clone())));
        stream.added.extend(added.into_iter().map(|held| Held { is_new: true, ..held }));
        if !stream.added.is_empty() {
            self.suspend_after(id, head);
        } else if stream.is_live && has_lost {
            self.announce_rooms(id);
        }
        Ok(())
    }

    /// Takes a query off a task, with those like it, if the stream can go on without them.
    pub fn defer(&mut self, task: &mut ResyncTask, query: usize) -> bool {
        let may_wait = |held: &Held| held.is_new && held.replaces.is_none();
        let locked = task.held.iter().find(|held| held.query.number == query && may_wait(held) && task.owed.is_none());
        let Some((locked, stream)) = locked.map(|held| held.query.clone()).zip(self.all.get_mut(&task.id)) else {
            return false;
        };
        let is_like = |held: &mut Held| may_wait(held) && held.query.subscription.is_like(&locked.subscription);
        stream.deferred.extend(task.held.extract_if(.., is_like).map(|mut held| {
            held.forget_scope();
            held
        }));
        true
    }

    /// Gives a task the queries that its stream has now.
    pub(super) fn take_changes(&mut self, task: &mut ResyncTask) {
        let Some(stream) = self.all.get_mut(&task.id) else { return };
        task.held.retain(|held| stream.place(held.query.number).is_some());
        for mut held in std::mem::take(&mut stream.added) {
            if let Some((number, place)) = held.replaces.and_then(|number| Some((number, stream.place(number)?))) {
                let (slot, old) =
                    (stream.slots.remove(place), task.held.extract_if(.., |it| it.query.number == number).next());
                stream.deferred.retain(|deferred| deferred.query.number != number);
                let place = stream.place(held.query.number).expect("it has a slot");
                stream.slots[place].replace(slot, task.id, &mut self.routes);
                self.refreshes.replace_query(task.id, number, held.query.number);
                (held.digest, held.view) = old.map_or((None, None), |old| (old.digest, old.view));
            }
            task.held.push(held);
        }
    }
}
