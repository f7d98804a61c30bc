//! Turns a frame into events.

use std::collections::HashSet;
use std::sync::Arc;

use shiprel::access::Question;

use super::frame::{Frame, Start};
use super::held::Held;
use super::task::ResyncTask;
use crate::engine::output::delta::Delta;
use crate::engine::output::events;
use crate::engine::position::Commit;
use crate::engine::stream_id::StreamName;

pub enum Unsent {
    /// What Postgres must be asked first, for each query.
    Questions(Vec<HashSet<Question>>),
    /// The commits come to more than the user has room for.
    TooLarge,
}

impl Frame {
    /// For each part, the delta of each of its commits.
    fn deltas(&self, task: &ResyncTask) -> Result<Vec<Vec<Delta>>, Unsent> {
        let mut room_bytes = task.subscriber.account().room_bytes().unwrap_or_default();
        let (mut all, mut questions) = (Vec::new(), Vec::new());
        for (part, held) in self.parts.iter().zip(&task.held) {
            let (mut unanswered, mut asked) = (Vec::new(), HashSet::new());
            let delta = |commit: &Arc<Commit>| {
                let delta = Delta::of(&part.grant.scope, &held.answers, &commit.effects.changes, &mut unanswered);
                let size_bytes = size_of::<Delta>()
                    + delta.size_bytes()
                    + unanswered.iter().map(Question::size_bytes).sum::<usize>();
                asked.extend(unanswered.drain(..));
                room_bytes = room_bytes.checked_sub(size_bytes).ok_or(Unsent::TooLarge)?;
                Ok(delta)
            };
            all.push(part.commits.iter().map(delta).collect::<Result<_, _>>()?);
            questions.push(asked);
        }
        if questions.iter().all(HashSet::is_empty) { Ok(all) } else { Err(Unsent::Questions(questions)) }
    }

    /// Sends all of it and notes what the client then holds, or sends nothing. `beside` may queue more events for the
    /// frame, and says whether it did.
    pub fn send(&self, task: &mut ResyncTask, beside: impl FnOnce(&mut ResyncTask) -> bool) -> Result<(), Unsent> {
        let all = self.deltas(task)?;
        let has_more = beside(task);
        let subscriber = &task.subscriber;
        let follows = subscriber.request.follows;
        // Every request has a barrier of its own, and naming it would defeat the ETag of a replay.
        let mut cursor = self.start.filter(|_| !follows).unwrap_or(self.position);
        // A dirty key can come from a row that the client may not read, so it hears nothing of one that came to nothing.
        let mut has_news = task.is_first || self.progress.is_some() || has_more;
        for ((part, deltas), Held { query, digest, is_new, replaces, .. }) in
            self.parts.iter().zip(all).zip(&mut task.held)
        {
            (*is_new, *replaces) = (false, None);
            // Others will share this digest, so it cannot be one that the client gave.
            digest.take_if(|_| task.is_first);
            let first = match &part.start {
                Start::Held => None,
                Start::Rows(rows) => {
                    subscriber.outbox.push(rows.scope_event.clone());
                    subscriber.push_rows(query, &rows.chunks);
                    (*digest, has_news) = (Some(rows.digest.clone()), true);
                    None
                }
                Start::Partial(event, delta) => {
                    event.iter().for_each(|event| subscriber.outbox.push(event.clone()));
                    has_news |= event.is_some();
                    Some((cursor, delta.clone()))
                }
            };
            // A view knows what it has sent.
            digest.take_if(|_| part.view.is_some());
            let of_view = part.view.iter().flat_map(|(_, deltas)| deltas).map(|delta| (self.position, delta.clone()));
            let deltas =
                first.into_iter().chain(of_view).chain(part.commits.iter().map(|commit| commit.cursor).zip(deltas));
            for (at, mut delta) in deltas.filter(|(_, delta)| !delta.is_empty()) {
                delta.apply(digest);
                subscriber.push_rows(query, &delta.take_chunks(subscriber.account()));
                (cursor, has_news) = (std::cmp::max_by_key(cursor, at, |cursor| cursor.seq), true);
            }
        }
        if has_news {
            let name = (task.is_first && follows).then_some(StreamName(task.id, subscriber.request.secret));
            let event = events::named_commit(cursor, subscriber.request.author().and(self.progress.as_ref()), name);
            subscriber.send(subscriber.outbox.counted(event));
        }
        if !follows {
            subscriber.outbox.end();
        }
        subscriber.accept();
        task.is_first = false;
        Ok(())
    }
}
