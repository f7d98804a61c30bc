//! Lets migrations run side by side.
//!
//! Each checks the declarations that it touches as it goes, and takes no lock that the others need. Two can then pass
//! apart and not together. So they commit one at a time, and one that finds that another has committed since it began
//! checks its declarations again.

use std::cell::RefCell;

use super::scope::Review;
use crate::pg::select::{change, select};
use crate::pg::session::is_installed;

thread_local! {
    /// The revision that the transaction's first check saw, and all that it has checked since, even if that was rolled
    /// back.
    static CHECKED: RefCell<Option<(i64, Review)>> = const { RefCell::new(None) };
}

/// Call it before any check.
pub fn begin() {
    if CHECKED.with_borrow(Option::is_none) {
        let revisions: Vec<i64> = select!("SELECT to_json(revision) FROM ship.armed");
        CHECKED.set(revisions.first().map(|revision| (*revision, Review::default())));
    }
}

pub fn note(review: &Review) {
    CHECKED.with_borrow_mut(|checked| checked.iter_mut().for_each(|(_, all)| all.extend(review)));
}

/// Call it just before the commit. Returns what must be checked again, if another migration has committed.
///
/// The update holds the others back until this transaction has ended. Above `READ COMMITTED` it fails if another has
/// committed, as it must: what this one stored was derived from an older snapshot.
pub fn take_outdated() -> Option<Review> {
    let (seen, review) = CHECKED.take().filter(|_| is_installed())?;
    let latest: Vec<i64> = change!("UPDATE ship.armed SET revision = revision + 1 RETURNING to_json(revision - 1)");
    latest.iter().any(|revision| *revision != seen).then_some(review)
}

pub fn clear() {
    CHECKED.take();
}
