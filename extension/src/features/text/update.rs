//! Tells which version of a document an `UPDATE` of its column was made on: the column's, or a later one that
//! `ship.plain_text` gave.

use std::cell::RefCell;

use pgrx::pg_sys::{self, Oid};
use rustc_hash::FxHashMap;
use shiprel::text::{TextOp, TooLarge, Typing};

use super::diff;
use super::document::{Edit, past, plain, unmarked, within_limit};
use super::store::DocumentStore;
use crate::pg::statement::Argument;

/// How much a transaction remembers of the texts that it has read.
const MAX_REMEMBERED_BYTES: usize = 32 << 20;
const ENTRY_BYTES: usize = 256;

thread_local!(static READS: RefCell<Reads> = RefCell::default());

/// What one transaction has read of documents whose columns lag.
#[derive(Default)]
struct Reads {
    began: pg_sys::TimestampTz,
    bytes: usize,
    /// By the table of edits and the key: the version, and its text.
    texts: FxHashMap<(Oid, String), (i32, String)>,
}

fn with_reads<T>(work: impl FnOnce(&mut Reads) -> T) -> T {
    // SAFETY: a plain read of the transaction's state.
    let began = unsafe { pg_sys::GetCurrentTransactionStartTimestamp() };
    READS.with_borrow_mut(|reads| {
        if reads.began != began || reads.bytes > MAX_REMEMBERED_BYTES {
            *reads = Reads { began, ..Reads::default() };
        }
        work(reads)
    })
}

impl DocumentStore {
    /// The plain text in the caller's snapshot.
    pub fn read_text(&self, key: Argument) -> String {
        let edits = self.unfolded_in_snapshot(key);
        let text = plain(&edits);
        let lagging = self.read("SELECT $1::text FROM {lags} WHERE row_id {is} $1", &[], &[key]).concat().pop();
        if let (Some(key), Some(last)) = (lagging.and_then(|key| key.into_text()), edits.last()) {
            with_reads(|reads| {
                reads.bytes += ENTRY_BYTES + key.len() + text.len();
                reads.texts.insert((self.edits.oid.0, key), (last.rev, text.clone()));
            });
        }
        text
    }

    /// The keys of the rows whose column lags: as text, and as a call has them.
    pub fn lagging_keys(&self) -> FxHashMap<String, String> {
        let rows = self.read("SELECT row_id, row_id::text FROM {lags}", &[], &[None]).into_iter();
        rows.filter_map(|mut row| Some((row.pop()?.into_text()?, Self::spell(&row[0])))).collect()
    }

    /// The op, to follow `edits`, of an update from `old` to `new`. The column had the first `seen` of them. If that is
    /// unclear, the update counts as made on the column, since that deletes nothing that its author has not seen.
    pub(super) fn change(&self, key: Argument, edits: &[Edit], seen: usize, old: &str, new: &str) -> TextOp {
        let length = edits[..seen].last().map_or(0, |last| last.length);
        // The rows no longer have what was deleted since, and the column has.
        let of_column = match seen < edits.len() && old.chars().count() == length {
            true => diff::between(old, new),
            false => diff::between(&plain(&edits[..seen]), new),
        };
        let is_nearer = |op: &TextOp| op.inserted() + op.deleted() < of_column.inserted() + of_column.deleted();
        let later = match self.take_read(key, edits) {
            Some((read, text)) => Some((diff::between(&text, new), read))
                .filter(|(op, _)| is_nearer(op) || 2 * of_column.deleted() > length),
            // Another transaction may have read it.
            None if seen < edits.len() => Some((diff::between(&plain(edits), new), edits.len()))
                .filter(|(op, _)| is_nearer(op) && keeps(op, &unmarked(&edits[seen..]))),
            None => None,
        };
        let (op, seen) = later.unwrap_or((of_column, seen));
        within_limit(past(Typing { op, ..Typing::default() }, &edits[seen..]).ok_or(TooLarge))
    }

    /// The text that this transaction last read, and how many of `edits` made it up.
    fn take_read(&self, key: Argument, edits: &[Edit]) -> Option<(usize, String)> {
        let key = with_reads(|reads| !reads.texts.is_empty()).then(|| self.key_text(key))??;
        let (rev, text) = with_reads(|reads| reads.texts.remove(&(self.edits.oid.0, key)))?;
        let read = edits.iter().position(|edit| edit.rev == rev)? + 1;
        edits.get(read).is_none_or(|next| !next.is_whole).then_some((read, text))
    }
}

/// Whether `op` deletes nothing that `typing`, which it follows, inserted.
fn keeps(op: &TextOp, typing: &TextOp) -> bool {
    typing.then(op).is_ok_and(|both| both.inserted() == typing.inserted() + op.inserted())
}
