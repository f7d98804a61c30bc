//! The write `ship:text`: one op of a client, moved past the edits that it had not seen.

use pgrx::PgSqlErrorCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::text::{Order, TextOp, WRITE};

use super::sidecar::{Edit, Sidecar};
use crate::pg::error::raise;
use crate::pg::session::is_bound_by_policies;
use crate::undo::Caller;
use crate::write::refuse_unprotected;

/// In code points.
const MAX_LENGTH: usize = 4 << 20;
const MAX_ID_BYTES: usize = 64;
/// How many edits an op is moved past.
const MAX_UNSEEN: i32 = 200_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments<'a> {
    document: String,
    #[serde(borrow)]
    key: &'a RawValue,
    /// The version that the op was made on, and the id of the edit that made that.
    rev: i32,
    after: String,
    id: String,
    #[serde(borrow)]
    op: &'a RawValue,
}

pub fn apply(args: &str, caller: Caller) {
    let Arguments { document, key, rev, after, id, op } = serde_json::from_str(args)
        .unwrap_or_else(|_| invalid("its arguments must be document, key, rev, after, id and op"));
    if !(1..=MAX_ID_BYTES).contains(&id.len()) || id.contains('\0') {
        invalid(&format!("its id must have 1 to {MAX_ID_BYTES} bytes"));
    }
    let op: TextOp = op.get().parse().unwrap_or_else(|why: String| invalid(&why));
    let sidecar = Sidecar::named(&document);
    if caller == Caller::Client && !is_bound_by_policies(sidecar.table.oid.0) {
        refuse_unprotected(&sidecar.table.name);
    }
    let key = sidecar.key(key.get());
    if !sidecar.lock_to_type(key) {
        let message = format!("found no such row in \"{}\": it is missing, or not yours", sidecar.table.name);
        raise(PgSqlErrorCode::ERRCODE_NO_DATA_FOUND, message, None);
    }

    let edits = sidecar.since(key, rev, MAX_UNSEEN + 1);
    // An edit that outlives its tab is sent again.
    if edits.iter().any(|edit| edit.rev > rev && edit.id == id) {
        return;
    }
    let unseen: Vec<_> = edits.iter().filter(|edit| edit.rev > rev && !edit.is_whole).collect();
    let (head, length) = edits.last().map_or((rev, 0), |last| (last.rev, last.length));
    let base = match edits.first().filter(|first| first.rev == rev) {
        Some(first) => (first.id == after).then_some(first.length),
        None => (rev == 0).then_some(0),
    };
    let Some(base) = base.filter(|_| unseen.len() == (head - rev) as usize && edits.len() <= MAX_UNSEEN as usize)
    else {
        let message = "the edit was made on a version of the document that is no longer kept".to_owned();
        raise(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message, None)
    };
    if op.length_after(base).is_none() {
        invalid(&format!("it does not fit a document of {base} characters"));
    }
    let op = past(op, unseen);
    sidecar.append(key, head + 1, Some(&id), &op, length_after(&op, length));
}

/// The op, for the document after these edits.
pub fn past<'a>(op: TextOp, unseen: impl IntoIterator<Item = &'a Edit>) -> TextOp {
    unseen.into_iter().fold(op, |op, edit| {
        pgrx::check_for_interrupts!();
        op.past(&parse(edit), Order::Later)
    })
}

/// The op must fit.
pub fn length_after(op: &TextOp, length: usize) -> usize {
    let after = op.length_after(length).unwrap_or_else(|| damaged());
    if after > MAX_LENGTH.max(length) {
        let message = format!("a document has at most {MAX_LENGTH} characters");
        raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None);
    }
    after
}

/// The document that these rows make up.
pub fn fold(edits: &[Edit]) -> TextOp {
    let document = TextOp::in_turn(&edits.iter().map(parse).collect::<Vec<_>>());
    let is_whole = document.length_after(0) == Some(edits.last().map_or(0, |last| last.length));
    if is_whole { document } else { damaged() }
}

fn parse(edit: &Edit) -> TextOp {
    TextOp::stored(&edit.op).unwrap_or_else(|_| damaged())
}

fn damaged() -> ! {
    raise(PgSqlErrorCode::ERRCODE_DATA_CORRUPTED, "the edits of a document do not fit each other".to_owned(), None)
}

fn invalid(why: &str) -> ! {
    raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, format!("invalid edit for \"{WRITE}\": {why}"), None)
}
