//! A document as the rows of its edits make it up, and its limits.

use pgrx::PgSqlErrorCode;
use shiprel::text::{MAX_WEIGHT, TextOp, TooLarge, Typing};

use crate::pg::error::raise;

/// In code points.
pub const MAX_LENGTH: usize = 4 << 20;
/// The weight of an op, added up over the edits that it is moved past.
const MAX_MOVED_WEIGHT: usize = 4 << 30;

/// A row of the table of edits.
pub struct Edit {
    pub rev: i32,
    /// It is a piece of the folded document. Those have the versions up to the last one that was folded.
    pub is_whole: bool,
    pub id: String,
    /// Of the document after it.
    pub length: usize,
    pub author: Option<String>,
    /// As JSON. It is absent where it is not asked for, and past the limit.
    pub op: Option<String>,
}

pub fn fold(edits: &[Edit]) -> Result<TextOp, TooLarge> {
    TextOp::in_turn(edits.iter().map(parse)).map(|document| whole(document, edits))
}

/// It needs no room for marks, so a document has its text however many it has of those.
pub fn plain(edits: &[Edit]) -> String {
    whole(unmarked(edits), edits).text()
}

/// What these edits insert and delete together.
pub fn unmarked(edits: &[Edit]) -> TextOp {
    within_limit(TextOp::in_turn(edits.iter().map(|edit| within_limit(parse(edit).unmarked()))))
}

/// The op, for the document after these edits. Nothing, if that is too much work.
pub fn past<'a>(typing: Typing, unseen: impl IntoIterator<Item = &'a Edit>) -> Option<TextOp> {
    let mut room = MAX_MOVED_WEIGHT;
    let moved = unseen.into_iter().try_fold(typing, |typing, edit| {
        room = room.checked_sub(typing.weight())?;
        Some(within_limit(typing.past(&parse(edit))))
    });
    moved.map(|typing| typing.op)
}

/// The op must fit.
pub fn length_after(op: &TextOp, length: usize) -> usize {
    let after = op.length_after(length).unwrap_or_else(|| damaged());
    if after > MAX_LENGTH.max(length) { too_long() } else { after }
}

pub fn parse(edit: &Edit) -> TextOp {
    pgrx::check_for_interrupts!();
    // The statements leave out the ops that are past their limit.
    TextOp::stored(within_limit(edit.op.as_deref().ok_or(TooLarge))).unwrap_or_else(|_| damaged())
}

pub fn within_limit<T>(outcome: Result<T, TooLarge>) -> T {
    outcome.unwrap_or_else(|TooLarge| {
        let message =
            format!("a document may take at most {} MB with its marks and its latest edits", MAX_WEIGHT >> 20);
        raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None)
    })
}

pub fn too_long() -> ! {
    let message = format!("a document has at most {MAX_LENGTH} characters");
    raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None)
}

fn whole(document: TextOp, edits: &[Edit]) -> TextOp {
    if document.length_after(0) == Some(edits.last().map_or(0, |last| last.length)) { document } else { damaged() }
}

fn damaged() -> ! {
    raise(PgSqlErrorCode::ERRCODE_DATA_CORRUPTED, "the edits of a document do not fit each other".to_owned(), None)
}
