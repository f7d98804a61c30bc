//! The op that makes one text of another.

use std::time::Duration;

use shiprel::text::{Part, TextOp};
use similar::TextDiff;

/// After this long, what is left to compare counts as replaced.
const PATIENCE: Duration = Duration::from_millis(200);

/// It compares words, so that a new text does not take its marks from letters that happen to be in the old.
pub fn between(old: &str, new: &str) -> TextOp {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_words(old, new);
    let parts = diff.ops().iter().flat_map(|change| {
        let (old, new) =
            (diff.old_slices()[change.old_range()].concat(), diff.new_slices()[change.new_range()].concat());
        let size = old.chars().count();
        match new.strip_prefix(&old) {
            Some(added) => [Part::keep(size), Part::insert(added)],
            None => [Part::insert(&new), Part::delete(size)],
        }
    });
    parts.collect()
}
