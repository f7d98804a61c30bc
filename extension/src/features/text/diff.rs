//! The op that makes one text of another.

use std::time::Duration;

use shiprel::text::{Part, TextOp};
use similar::TextDiff;

use super::document::within_limit;

/// After this long, what is left to compare counts as replaced.
const TIME_LIMIT: Duration = Duration::from_millis(200);
/// So does all from the first change to the last, if the two texts have more words than this there.
const MAX_WORDS: usize = 2 << 20;

/// It compares words, so that a new text does not take its marks from letters that happen to be in the old.
pub fn between(old: &str, new: &str) -> TextOp {
    let (start, old, new) = without_shared_words(old, new);
    let kept = || [Part::keep(start)].into_iter();
    let by_words = || {
        let diff = TextDiff::configure().timeout(TIME_LIMIT).diff_words(old, new);
        let changes = diff.ops().iter().flat_map(|change| {
            replacing(&diff.old_slices()[change.old_range()].concat(), &diff.new_slices()[change.new_range()].concat())
        });
        TextOp::of(kept().chain(changes)).ok()
    };
    let is_small = old.split_whitespace().chain(new.split_whitespace()).nth(MAX_WORDS).is_none();
    is_small.then(by_words).flatten().unwrap_or_else(|| within_limit(TextOp::of(kept().chain(replacing(old, new)))))
}

fn replacing(old: &str, new: &str) -> [Part; 2] {
    let size = old.chars().count();
    match (new.strip_prefix(old), new.strip_suffix(old)) {
        (Some(added), _) => [Part::keep(size), Part::insert(added)],
        (_, Some(added)) => [Part::insert(added), Part::keep(size)],
        _ => [Part::insert(new), Part::delete(size)],
    }
}

/// How many characters of whole words both start with, and each without those and the words that both end with.
fn without_shared_words<'a>(old: &'a str, new: &'a str) -> (usize, &'a str, &'a str) {
    let same = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    let start = old.as_bytes()[..same].iter().rposition(u8::is_ascii_whitespace).map_or(0, |at| at + 1);
    let (shared, old, new) = (&old[..start], &old[start..], &new[start..]);
    let same = old.bytes().rev().zip(new.bytes().rev()).take_while(|(old, new)| old == new).count();
    let end = old.as_bytes()[old.len() - same..].iter().position(u8::is_ascii_whitespace).map_or(0, |at| same - at);
    (shared.chars().count(), &old[..old.len() - end], &new[..new.len() - end])
}
