//! Keeps a column and its document in step, in both directions.

use std::cell::RefCell;
use std::ffi::CStr;
use std::num::NonZeroUsize;

use pgrx::pg_sys::{self, Datum};
use pgrx::{FromDatum, PgSqlErrorCode, PgTupleDesc, name_data_to_str};
use serde_json::json;
use shiprel::log::note::{Person, Reversal, Turn, Write};
use shiprel::text::{Shares, WRITE};

use super::document::{Edit, MAX_LENGTH, parse, plain, too_long};
use super::store::DocumentStore;
use crate::capture::author;
use crate::features::history;
use crate::pg::convert::c_text;
use crate::pg::entry::entry;
use crate::pg::error::raise;
use crate::pg::session::{CLAIMS, with_settings};
use crate::pg::statement::Argument;

thread_local! {
    /// By their tables of edits, the columns that are being brought up to date.
    static WRITING: RefCell<Vec<(pg_sys::Oid, Passes)>> = RefCell::default();
}

/// Which updates of such a column the trigger passes over. Those after the first are made by the table's own triggers.
#[derive(Clone, Copy, PartialEq)]
enum Passes {
    First,
    /// The text is only a step on the way, and what a trigger makes of it is overwritten.
    All,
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
        let edits = store.edits.oid.0;
        let is_passed_over = WRITING.with_borrow_mut(|all| {
            all.last() == Some(&(edits, Passes::All)) || all.pop_if(|last| *last == (edits, Passes::First)).is_some()
        });
        if !is_passed_over {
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

    /// Brings the column of a locked row up to date, as the last who typed. If the table has history, each of the
    /// others first writes their own share.
    pub(super) fn settle(&self, key: Argument) {
        let Some(lag) = self.take_lag(key) else { return };
        let edits = self.unfolded(key);
        let (settled, typed) = edits.split_at(edits.partition_point(|edit| edit.rev <= lag.rev));
        let (authors, new) = (authors_of(typed), plain(&edits));
        let write_as = |user: Option<&str>, work: &dyn Fn()| {
            let person = Person { user: user.map(str::to_owned), role: lag.person.role.clone() };
            let claims = c_text(&json!({ "sub": user }).to_string());
            let write = Write { id: None, mutation: WRITE.to_owned(), turn: Turn::First };
            author::writing_as(person, write, Reversal::Derived, || with_settings(&[(CLAIMS, &claims)], work));
        };
        if authors.len() > 1 && history::is_declared(self.table.oid.0) {
            let numbered = |edit: &Edit| authors.iter().take_while(|user| **user != edit.author.as_deref()).count();
            let ops = typed.iter().map(|edit| (numbered(edit), parse(edit)));
            let (shares, old) = (Shares::of(settled.last().map_or(0, |last| last.length), ops), self.read_column(key));
            for (number, user) in authors[..authors.len() - 1].iter().enumerate() {
                let text = shares.text_up_to(number, &old, &new);
                write_as(*user, &|| drop(self.write_passed_over(key, &text, Passes::All)));
            }
        }
        write_as(authors.last().copied().flatten(), &|| self.put(key, &new));
    }

    fn put(&self, key: Argument, text: &str) {
        match self.write_passed_over(key, text, Passes::First) {
            Some(stored) if stored != text => self.take_update(key, text, &stored),
            Some(_) => {}
            None => {
                let message = format!("a trigger of table \"{}\" has kept typing from its column", self.table.name);
                raise(PgSqlErrorCode::ERRCODE_TRIGGERED_ACTION_EXCEPTION, message, None)
            }
        }
    }

    fn write_passed_over(&self, key: Argument, text: &str, passes: Passes) -> Option<String> {
        struct Restore(usize);
        impl Drop for Restore {
            fn drop(&mut self) {
                WRITING.with_borrow_mut(|all| all.truncate(self.0));
            }
        }
        let _restore = Restore(WRITING.with_borrow(Vec::len));
        WRITING.with_borrow_mut(|all| all.push((self.edits.oid.0, passes)));
        self.write_column(key, text)
    }
}

/// Each once, in the order of their last edits.
fn authors_of(edits: &[Edit]) -> Vec<Option<&str>> {
    let mut authors = Vec::new();
    for author in edits.iter().map(|edit| edit.author.as_deref()) {
        authors.retain(|other| *other != author);
        authors.push(author);
    }
    authors
}
