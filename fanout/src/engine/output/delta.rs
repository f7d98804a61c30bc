//! What one commit means for one scope.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use shiprel::Row;
use shiprel::access::{Question, Scope};
use shiprel::log::commit::Change;
use shiprel::protocol::digest::{Digest, RowHash};

use super::events::{Chunks, Rendered};
use crate::engine::limits::budget::Account;

/// What Postgres has said about the topics of a scope with Postgres checks.
pub type Answers = HashMap<Question, bool>;

/// Whether a scope holds a changed row, before and after.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Membership([bool; 2]);

impl Membership {
    /// Nothing, if the scope holds neither. With any `unanswered`, the scope's delta is incomplete and must not be
    /// sent.
    pub fn of(scope: &Scope, answers: &Answers, change: &Change, unanswered: &mut Vec<Question>) -> Option<Self> {
        let holds = |row: &Option<Row>| {
            let asked = unanswered.len();
            let decision = scope.holds(row.as_ref()?, |question| {
                let answer = answers.get(&question).copied();
                unanswered.extend(answer.is_none().then_some(question));
                answer
            });
            decision.inspect(|_| unanswered.truncate(asked))
        };
        Self::new([&change.old, &change.new].map(holds).map(|holds| holds == Some(true)))
    }

    fn new(held: [bool; 2]) -> Option<Self> {
        held.contains(&true).then_some(Self(held))
    }
}

#[derive(Clone)]
pub struct Delta {
    removals: Chunks,
    puts: Chunks,
    hashes: Vec<(Option<RowHash>, Option<RowHash>)>,
}

impl Default for Delta {
    fn default() -> Self {
        Self { removals: Chunks::of_removals(), puts: Chunks::of_puts(), hashes: Vec::new() }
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
    pub fn of(scope: &Scope, answers: &Answers, changes: &[Change], unanswered: &mut Vec<Question>) -> Self {
        let (mut delta, mut images) = (Self::default(), Images::default());
        for change in changes.iter().filter(|change| change.shape == scope.shape) {
            if let Some(membership) = Membership::of(scope, answers, change, unanswered) {
                images.clear();
                delta.add(scope, change, membership, &mut images);
            }
        }
        delta
    }

    /// The same from one scope to another of its table. Neither has Postgres checks.
    pub fn across([old, new]: [&Scope; 2], changes: &[Change]) -> Self {
        let (mut delta, mut images) = (Self::default(), Images::default());
        let holds = |scope: &Scope, row: &Option<Row>| row.as_ref().is_some_and(|row| scope.filter.matches(row));
        for change in changes {
            if let Some(membership) = Membership::new([holds(old, &change.old), holds(new, &change.new)]) {
                images.clear();
                delta.add(new, change, membership, &mut images);
            }
        }
        delta
    }

    /// A row that leaves the scope gives up only its key, whatever else changed in it.
    pub fn add(
        &mut self,
        scope: &Scope,
        change: &Change,
        Membership([had, has]): Membership,
        Images { old, new }: &mut Images,
    ) {
        let render = |image: &mut Image, row: &Row| *image.hash.get_or_insert_with(|| image.json.set(scope, row));
        let left = change.old.as_ref().filter(|_| had).map(|row| render(old, row));
        let entered = change.new.as_ref().filter(|_| has).map(|row| render(new, row));
        let stays = had && has && old.json.key == new.json.key;
        if stays && old.json.row == new.json.row {
            return;
        }
        if had && !stays {
            self.removals.push(&old.json.key);
        }
        if has {
            self.puts.push(&new.json.row);
        }
        self.hashes.push((left, entered));
    }

    /// For rows that no digest follows.
    pub fn put(&mut self, row: &[u8]) {
        self.puts.push(row);
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.removals.push(key);
    }

    pub fn is_empty(&self) -> bool {
        self.removals.size_bytes() + self.puts.size_bytes() == 0
    }

    pub fn size_bytes(&self) -> usize {
        self.removals.size_bytes() + self.puts.size_bytes() + size_of_val(&self.hashes[..])
    }

    pub fn events(&self) -> usize {
        self.removals.count() + self.puts.count()
    }

    /// Brings a scope's digest up to date.
    pub fn apply(&self, digest: &mut Option<Arc<Digest>>) {
        let Some(digest) = digest.as_mut().map(Arc::make_mut) else { return };
        for &(left, entered) in &self.hashes {
            left.into_iter().for_each(|row| digest.remove(row));
            entered.into_iter().for_each(|row| digest.add(row));
        }
    }

    /// The ends of the `rows` events.
    pub fn take_chunks(&mut self, account: &Account) -> Vec<Bytes> {
        let mut chunks = self.removals.finish(account);
        chunks.extend(self.puts.finish(account));
        chunks
    }
}
