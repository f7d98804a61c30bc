//! Deleted text leaves the earlier rows of its document in the transaction that deletes it, so no later reader gets it.

use pgrx::IntoDatum;
use pgrx::pg_sys::INT4OID;
use shiprel::text::TextOp;

use super::document::{Edit, parse, within_limit};
use super::store::DocumentStore;
use crate::pg::statement::Argument;

/// Most deletions are of what was just typed.
const RECENT_EDITS: i32 = 16;
/// A row that inserts more is too large to rewrite for each keystroke.
const LARGE_ROW: usize = 8 << 10;

impl DocumentStore {
    /// Scrubs the rows up to `head` of what `op`, which follows it, takes away. Returns whether one of them was large.
    pub(super) fn scrub(&self, key: Argument, head: i32, op: &TextOp) -> bool {
        let (mut losses, mut was_large) = (within_limit(op.losses()), false);
        for stage in 0..3 {
            let rows = match stage {
                _ if losses.is_empty() => break,
                0 => self.edits_between(key, head - RECENT_EDITS, head),
                1 => self.edits_between(key, 0, head - RECENT_EDITS),
                _ => self.pieces_between(key, losses.start(), losses.reach()),
            };
            for row in rows.iter().rev() {
                let stored = parse(row);
                let (scrubbed, rest) = within_limit(stored.scrubbed(&losses));
                if scrubbed != stored {
                    was_large |= stored.inserted() > LARGE_ROW;
                    self.rewrite(key, [(row, scrubbed)], false);
                }
                losses = rest;
                if losses.is_empty() {
                    break;
                }
            }
        }
        was_large
    }

    /// Scrubs all that was stored in format 1, which kept deleted text. Writers must be locked out.
    pub fn scrub_all(&self) {
        for key in self.read("SELECT DISTINCT row_id FROM {edits} WHERE rev > 1", &[], &[None]).concat() {
            let key = self.key(&Self::spell(&key));
            let mut losses = TextOp::default();
            for row in self.unfolded(key).iter().rev() {
                let stored = parse(row);
                let (scrubbed, _) = within_limit(stored.scrubbed(&losses));
                losses = within_limit(stored.then(&losses).and_then(|both| both.losses()));
                self.rewrite(key, (scrubbed != stored).then_some((row, scrubbed)), false);
            }
            let mut done = 0;
            while let rows = self.folded_after(key, done)
                && let Some(last) = rows.last()
            {
                self.blank(key, &rows);
                done = last.rev;
            }
        }
    }

    /// Marks edits as folded. All that is left of them is what a late edit needs to be moved past them.
    pub(super) fn blank<'a>(&self, key: Argument, rows: impl IntoIterator<Item = &'a Edit>) {
        self.rewrite(key, rows.into_iter().map(|row| (row, within_limit(parse(row).blanked()))), true);
    }

    /// The edits after `after` and up to `last` that are not folded.
    fn edits_between(&self, key: Argument, after: i32, last: i32) -> Vec<Edit> {
        let sql = "SELECT {edit} FROM {edits}
                   WHERE row_id {is} $1 AND folded_at IS NULL AND NOT is_whole AND rev > $2 AND rev <= $3 ORDER BY rev";
        self.edits(sql, &[INT4OID, INT4OID], &[key, after.into_datum(), last.into_datum()])
    }

    /// The pieces of the folded document that lie between two positions.
    fn pieces_between(&self, key: Argument, start: usize, end: usize) -> Vec<Edit> {
        let sql = "SELECT {edit} FROM {edits}
                   WHERE row_id {is} $1 AND folded_at IS NULL AND is_whole AND length > $2 AND length <= (
                     SELECT min(length) FROM {edits} WHERE row_id {is} $1 AND folded_at IS NULL AND is_whole AND length >= $3)
                   ORDER BY rev";
        self.edits(sql, &[INT4OID, INT4OID], &[key, (start as i32).into_datum(), (end as i32).into_datum()])
    }

    /// The next few, which are at least one if there is any.
    fn folded_after(&self, key: Argument, after: i32) -> Vec<Edit> {
        let sql = "SELECT {edit} FROM {edits} WHERE row_id {is} $1 AND folded_at IS NOT NULL AND rev > $2 ORDER BY rev LIMIT 1000";
        let mut rows = self.edits(sql, &[INT4OID], &[key, after.into_datum()]);
        rows.truncate(rows.partition_point(|row| row.op.is_some()).max(1));
        rows
    }
}
