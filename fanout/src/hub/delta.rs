//! What one commit means for one scope.

use bytes::Bytes;
use shiprel::Row;
use shiprel::commit::Change;
use shiprel::digest::{Digest, RowHash};
use shiprel::rpc::Scope;

use crate::events::{Chunks, Rendered};
use crate::outbox::Budget;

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

impl Image {
    fn within(&mut self, scope: &Scope, row: Option<&Row>) -> Option<RowHash> {
        let row = row.filter(|row| scope.filter.matches(row))?;
        Some(*self.hash.get_or_insert_with(|| self.json.set(scope, row)))
    }
}

impl Delta {
    /// The delta of `scope`, for a commit that is not being routed to many.
    pub fn of(scope: &Scope, changes: &[Change]) -> Self {
        let (mut delta, mut images) = (Self::default(), Images::default());
        for change in changes.iter().filter(|change| change.shape == scope.shape) {
            images.clear();
            delta.add(scope, change, &mut images);
        }
        delta
    }

    /// A row that leaves the scope gives up only its key, whatever else changed in it.
    pub fn add(&mut self, scope: &Scope, change: &Change, images: &mut Images) {
        let Images { old, new } = images;
        let (left, entered) = (old.within(scope, change.old.as_ref()), new.within(scope, change.new.as_ref()));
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
        self.hashes.is_empty()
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
}
