//! The write `ship:text`: one op of a client, moved past the edits that it had not seen.

use pgrx::PgSqlErrorCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::text::{TextOp, Typing, WRITE};

use super::document::past;
use super::store::DocumentStore;
use crate::hooks::Caller;
use crate::pg::error::raise;
use crate::pg::session::is_bound_by_policies;
use crate::write::prepared::refuse_unprotected;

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
    #[serde(borrow)]
    typed: Option<&'a RawValue>,
}

pub fn apply(args: &str, caller: Caller) {
    let Arguments { document, key, rev, after, id, op, typed } = serde_json::from_str(args)
        .unwrap_or_else(|_| invalid("its arguments must be document, key, rev, after, id, op and perhaps typed"));
    if !(1..=MAX_ID_BYTES).contains(&id.len()) || id.contains('\0') {
        invalid(&format!("its id must have 1 to {MAX_ID_BYTES} bytes"));
    }
    let read = |json: &RawValue| json.get().parse::<TextOp>().unwrap_or_else(|why| invalid(&why));
    let typing = Typing { op: read(op), typed: typed.map(read).unwrap_or_default() };
    let store = DocumentStore::named(&document);
    if caller == Caller::Client && !is_bound_by_policies(store.table.oid.0) {
        refuse_unprotected(&store.table.name);
    }
    let key = store.key(key.get());
    if !store.lock_to_type(key) {
        let message = format!("found no such row in \"{}\": it is missing, or not yours", store.table.name);
        raise(PgSqlErrorCode::ERRCODE_NO_DATA_FOUND, message, None);
    }

    let edits = store.since(key, rev, MAX_UNSEEN + 1);
    // An edit that outlives its tab is sent again.
    if edits.iter().any(|edit| edit.rev > rev && edit.id == id) {
        return;
    }
    let unseen: Vec<_> = edits.iter().filter(|edit| edit.rev > rev && !edit.is_whole).collect();
    let (head, length) = edits.last().map_or((rev, 0), |last| (last.rev, last.length));
    let first = edits.first().filter(|first| first.rev == rev && first.id == after);
    let has_all = i64::from(head) - i64::from(rev) == unseen.len() as i64
        && edits.len() <= MAX_UNSEEN as usize
        && unseen.iter().all(|edit| edit.op.is_some());
    let base = if rev == 0 { Some(0) } else { first.map(|first| first.length) };
    let base = base.filter(|_| has_all).unwrap_or_else(|| too_old());
    if !typing.fits(base) {
        invalid(&format!("it does not fit a document of {base} characters"));
    }
    let op = past(typing, unseen).unwrap_or_else(|| too_old());
    let added = store.add(key, head, length, Some(&id), &op);
    store.keep_up(key, added);
}

fn too_old() -> ! {
    let message =
        "the edit was made on a version of the document that is no longer kept, or is too far behind".to_owned();
    raise(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message, None)
}

fn invalid(why: &str) -> ! {
    raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, format!("invalid edit for \"{WRITE}\": {why}"), None)
}
