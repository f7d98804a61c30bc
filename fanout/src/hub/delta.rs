//! What one commit means for one scope.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use shiprel::Row;
use shiprel::commit::Change;
use shiprel::digest::{Digest, RowHash};
use shiprel::rpc::{Question, Scope};

use crate::events::{Chunks, Rendered};
use crate::outbox::Budget;

/// What Postgres has said about the topics of a scope that asks.
pub type Answers = HashMap<Question, bool>;

pub struct Delta {
    removals: Chunks,
    puts: Chunks,
    hashes: Vec<(Option<RowHash>, Option<RowHash>)>,
    /// While there are any, the delta is incomplete and must not be sent.
    pub unanswered: HashSet<Question>,
}

impl Default for Delta {
    fn default() -> Self {
        Self {
            removals: Chunks::of_removals(),
            puts: Chunks::of_puts(),
            hashes: Vec::new(),
            unanswered: HashSet::new(),
        }
    }
}

/// The images of one change, each rendered at most once however many scopes it reaches.
#[derive(Default)]
pub struct Images {
    old: Image,
    new: Image,
}

#[derive(Default)]
struct Image {
    json: Rendered,
    hash: Option<RowHash>,
}

impl Images {
    /// Call it before each change.
    pub fn clear(&mut self) {
        (self.old.hash, self.new.hash) = (None, None);
    }
}

impl Delta {
    /// The delta of `scope`, for a commit that is not being routed to many.
    pub fn of(scope: &Scope, answers: &Answers, changes: &[Change]) -> Self {
        let (mut delta, mut images) = (Self::default(), Images::default());
        for change in changes.iter().filter(|change| change.shape == scope.shape) {
            images.clear();
            delta.add(scope, answers, change, &mut images);
        }
        delta
    }

    /// A row that leaves the scope gives up only its key, whatever else changed in it.
    pub fn add(&mut self, scope: &Scope, answers: &Answers, change: &Change, Images { old, new }: &mut Images) {
        let mut within = |image: &mut Image, row: &Option<Row>| {
            let row = row.as_ref().filter(|row| self.holds(scope, answers, row))?;
            Some(*image.hash.get_or_insert_with(|| image.json.set(scope, row)))
        };
        let (left, entered) = (within(old, &change.old), within(new, &change.new));
        let stays = left.is_some() && entered.is_some() && old.json.key == new.json.key;
        if (left.is_none() && entered.is_none()) || (stays && old.json.row == new.json.row) {
            return;
        }
        if left.is_some() && !stays {
            self.removals.push(&old.json.key);
        }
        if entered.is_some() {
            self.puts.push(&new.json.row);
        }
        self.hashes.push((left, entered));
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty() && self.unanswered.is_empty()
    }

    /// Brings the scope's digest up to date, and returns the ends of the `rows` events.
    pub fn finish(self, digest: Option<&mut Digest>, budget: &Budget) -> Vec<Bytes> {
        if let Some(digest) = digest {
            for (left, entered) in self.hashes {
                left.into_iter().for_each(|row| digest.remove(row));
                entered.into_iter().for_each(|row| digest.add(row));
            }
        }
        let mut chunks = self.removals.finish(budget);
        chunks.extend(self.puts.finish(budget));
        chunks
    }

    fn holds(&mut self, scope: &Scope, answers: &Answers, row: &Row) -> bool {
        let mut missing = Vec::new();
        let decision = scope.holds(row, |question| {
            let answer = answers.get(&question).copied();
            missing.extend(answer.is_none().then_some(question));
            answer
        });
        if decision.is_none() {
            self.unanswered.extend(missing);
        }
        decision == Some(true)
    }
}
