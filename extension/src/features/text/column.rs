//! Keeps a column and its document in step, in both directions.

use std::cell::RefCell;
use std::ffi::CStr;
use std::num::NonZeroUsize;

use pgrx::pg_sys::{self, Datum};
use pgrx::{FromDatum, PgSqlErrorCode, PgTupleDesc, name_data_to_str};
use serde_json::json;
use shiprel::log::note::{Person, Reversal, Turn, Write};
use shiprel::text::WRITE;

use super::document::{MAX_LENGTH, plain, too_long};
use super::store::DocumentStore;
use crate::capture::author;
use crate::pg::convert::c_text;
use crate::pg::entry::entry;
use crate::pg::error::raise;
use crate::pg::session::{CLAIMS, with_settings};
use crate::pg::statement::Argument;

thread_local! {
    /// By their tables of edits, the columns that are being brought up to date. The trigger passes over each once.
    static WRITING: RefCell<Vec<pg_sys::Oid>> = RefCell::default();
}

entry!("ship_follow_text", follow_text);

/// The trigger on the table. Its argument names the column.
fn follow_text(fcinfo: pg_sys::FunctionCallInfo) -> Option<Datum> {
    let misplaced = || -> ! {
        let message = "ship.follow_text() runs only as a trigger that ship.collab creates".to_owned();
        raise(PgSqlErrorCode::ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, message, None)
    };
    // SAFETY: Postgres calls a trigger with its data. A row trigger has a tuple of its relation, and an update has two.
    unsafe {
        let trigger = pgrx::called_as_trigger(fcinfo).then(|| &*(*fcinfo).context.cast::<pg_sys::TriggerData>());
        let is_ours = |trigger: &&pg_sys::TriggerData| {
            pgrx::trigger_fired_after(trigger.tg_event)
                && pgrx::trigger_fired_for_row(trigger.tg_event)
                && (*trigger.tg_trigger).tgnargs == 1
        };
        let trigger = trigger.filter(is_ours).unwrap_or_else(|| misplaced());
        let store = DocumentStore::named(&CStr::from_ptr(*(*trigger.tg_trigger).tgargs).to_string_lossy());
        let relation = &*trigger.tg_relation;
        if !store.table.has_member(relation.rd_id) {
            misplaced();
        }
        let tuple = if trigger.tg_newtuple.is_null() { trigger.tg_trigtuple } else { trigger.tg_newtuple };
        // A partition may have the columns in another order.
        let cell = |tuple, name: &str| {
            let description = PgTupleDesc::from_pg_unchecked(relation.rd_att);
            let position = description.iter().position(|attribute| name_data_to_str(&attribute.attname) == name)?;
            pgrx::heap_getattr_raw(tuple, NonZeroUsize::MIN.saturating_add(position), relation.rd_att)
        };
        if WRITING.with_borrow_mut(|all| all.pop_if(|edits| *edits == store.edits.oid.0).is_none()) {
            let text = |tuple| cell(tuple, &store.column).map_or(Some(""), |text| text_within_limit(text));
            let old = if trigger.tg_newtuple.is_null() { None } else { text(trigger.tg_trigtuple) };
            let new = text(tuple).unwrap_or_else(|| too_long());
            store.take_update(cell(tuple, &store.table.key[0]), old.unwrap_or_default(), new);
        }
    }
    // What a trigger returns after the event is ignored, but it may not be null.
    Some(Datum::null())
}

/// Nothing, if it has more bytes than a document can. Such a value is not even fetched.
///
/// # Safety
/// `text` must be of type `text`, and outlive the result.
unsafe fn text_within_limit<'a>(text: Datum) -> Option<&'a str> {
    // SAFETY: the function takes a text, and gives an integer.
    unsafe {
        let bytes: i32 = pgrx::direct_function_call(pg_sys::textoctetlen, &[Some(text)])?;
        (bytes as usize <= 4 * MAX_LENGTH).then(|| <&str>::from_datum(text, false))?
    }
}

impl DocumentStore {
    /// The column of a locked row has gone from `old` to `new`.
    fn take_update(&self, key: Argument, old: &str, new: &str) {
        let (lag, edits) = (self.take_lag(key), self.unfolded(key));
        let seen = lag.map_or(edits.len(), |lag| edits.partition_point(|edit| edit.rev <= lag.rev));
        let (rev, length) = edits.last().map_or((0, 0), |last| (last.rev, last.length));
        let (op, was_behind) = (self.change(key, &edits, seen, old, new), seen < edits.len());
        drop(edits);
        let added = (!op.is_empty()).then(|| self.add(key, rev, length, None, &op));
        if was_behind
            && let merged = plain(&self.unfolded(key))
            && merged != new
        {
            self.put(key, &merged);
        }
        added.into_iter().for_each(|added| self.keep_up(key, added));
        self.forget_if_shredded(key);
    }

    /// Brings the column of a locked row up to date, as the last who typed.
    pub(super) fn settle(&self, key: Argument) {
        let Some(lag) = self.take_lag(key) else { return };
        let edits = self.unfolded(key);
        let person = Person { user: edits.last().and_then(|last| last.author.clone()), ..lag.person };
        let claims = c_text(&json!({ "sub": person.user }).to_string());
        let write = Write { id: None, mutation: WRITE.to_owned(), turn: Turn::First };
        let put = || with_settings(&[(CLAIMS, &claims)], || self.put(key, &plain(&edits)));
        author::writing_as(person, write, Reversal::Derived, put);
    }

    fn put(&self, key: Argument, text: &str) {
        struct Restore(usize);
        impl Drop for Restore {
            fn drop(&mut self) {
                WRITING.with_borrow_mut(|all| all.truncate(self.0));
            }
        }
        let stored = {
            let _restore = Restore(WRITING.with_borrow(Vec::len));
            WRITING.with_borrow_mut(|all| all.push(self.edits.oid.0));
            self.write_column(key, text)
        };
        match stored {
            Some(stored) if stored != text => self.take_update(key, text, &stored),
            Some(_) => {}
            None => {
                let message = format!("a trigger of table \"{}\" has kept typing from its column", self.table.name);
                raise(PgSqlErrorCode::ERRCODE_TRIGGERED_ACTION_EXCEPTION, message, None)
            }
        }
    }
}
