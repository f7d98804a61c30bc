//! What follows typing: bringing columns up to date, folding edits, and forgetting them.

use pgrx::iter::TableIterator;
use pgrx::pg_sys::{self, TEXTOID};
use pgrx::{IntoDatum, name, pg_extern};
use shiprel::Value;
use shiprel::log::fact::is_transient;
use shiprel::text::{MAX_WEIGHT, TextOp, TooLarge};

use super::document::{self, Edit, length_after, unmarked, within_limit};
use super::store::DocumentStore;
use crate::features::erasure::actions::Action;
use crate::features::retention::steps::check_caller;
use crate::pg::catch::{Failure, in_subtransaction};
use crate::pg::oid::oids;
use crate::pg::select::{perform, select};
use crate::pg::session::{as_restricted_owner, with_search_path};
use crate::pg::statement::{Argument, Statement, arguments};

/// About what a client is sent for an edit, beside its op.
const EDIT_BYTES: usize = 100;
/// Edits are folded once a client would load this much more than twice the document.
const SLACK_BYTES: usize = 32 << 10;
/// Or once there are this many, since a deletion may have to look at each.
const MAX_UNFOLDED: usize = 2000;
/// In characters. A deletion rewrites the pieces that it touches.
const PIECE_SIZE: usize = 1024;

/// A document is weighed at each edit that can add this much, and once in this many of the others.
const HEAVY_BYTES: usize = 32 << 10;
const WEIGHED_EVERY: i32 = 1024;

/// The column follows at once when it has this many deleted characters, or one in so many of a long document.
const MOST_DELETED: usize = 8;
const CHARACTERS_PER_DELETED: usize = 8 << 10;

/// What an edit that was just added calls for.
#[derive(Clone, Copy)]
pub struct Added {
    /// It had to rewrite a large row, and so would the next deletion.
    must_fold: bool,
    must_weigh: bool,
    /// It was typed, and deletes.
    may_outdate_column: bool,
    length: usize,
}

/// A column is due once typing has paused, or has gone on for ten times as long as that pause. The pause grows with
/// the document, and so with what a rewrite costs.
const LAGGING: &str = "
    SELECT row_id, clock_timestamp() > least(at + pause, since + 10 * pause) FROM {lags} lag, LATERAL (
      SELECT at, interval '1 s' + length * interval '5 us' AS pause FROM {edits}
      WHERE row_id {is} lag.row_id ORDER BY rev DESC LIMIT 1) last
    WHERE failed_at IS NULL OR failed_at < clock_timestamp() - interval '1 minute'";

/// Unless it `waits`, a column whose tables are locked gives one row that is not due.
#[pg_extern(sql = false)]
fn lagging_text(waits: bool) -> TableIterator<'static, (name!(name, String), name!(key, String), name!(is_due, bool))> {
    check_caller();
    let names: Vec<String> = select!("SELECT to_json(name) FROM ship.patterns WHERE kind = 'collab'");
    let lagging = names.into_iter().flat_map(|name| {
        if !(waits || try_lock(&name)) {
            return vec![(name, String::new(), false)];
        }
        let rows = DocumentStore::named(&name).read(LAGGING, &[], &[None]).into_iter();
        rows.map(|row| (name.clone(), DocumentStore::spell(&row[0]), row[1] == Value::Bool(true))).collect()
    });
    TableIterator::new(lagging.collect::<Vec<_>>())
}

/// Locks a column's tables for writing if that takes no wait, so that one migration holds up no other table's upkeep.
fn try_lock(name: &str) -> bool {
    let tables = oids(select!(
        "SELECT to_json(member) FROM ship.patterns, unnest(ship.family(relation) || sidecars::oid[]) member
         WHERE (kind, name) = ('collab', $1)",
        name
    ));
    // SAFETY: any oid can be locked, and the transaction's end releases it.
    tables.into_iter().all(|table| unsafe { pg_sys::ConditionalLockRelationOid(table, pg_sys::RowExclusiveLock as _) })
}

/// The documents with an edit that is past retention, and that cannot go until it is folded.
#[pg_extern(sql = false)]
fn expiring_text() -> TableIterator<'static, (name!(name, String), name!(key, String))> {
    check_caller();
    let windows: Vec<(String, String)> = select!(
        "SELECT json_build_array(name, now() - hot) FROM ship.patterns JOIN ship.kept USING (relation)
         WHERE kind = 'collab' AND NOT is_held"
    );
    let expiring = windows.into_iter().filter(|(name, _)| try_lock(name)).flat_map(|(name, cutoff)| {
        let sql = "SELECT DISTINCT row_id FROM {edits}
                   WHERE folded_at IS NULL AND NOT is_whole AND rev > 1 AND at < $2::timestamptz";
        let rows = DocumentStore::named(&name).read(sql, &[TEXTOID], &[None, cutoff.into_datum()]).into_iter();
        rows.map(move |row| (name.clone(), DocumentStore::spell(&row[0])))
    });
    TableIterator::new(expiring.collect::<Vec<_>>())
}

/// Unless it `waits`, it passes over a row or a table that is locked, and only warns of one that cannot be updated.
#[pg_extern(sql = false)]
fn settle_document(name: &str, key: &str, folds: bool, waits: bool) {
    check_caller();
    // A trigger that waited for the commit would run with the caller's rights.
    perform!("SET CONSTRAINTS ALL IMMEDIATE");
    if !(waits || try_lock(name)) {
        return;
    }
    let store = DocumentStore::named(name);
    let key = store.key(key);
    if !store.lock_to_settle(key, waits) {
        return;
    }
    match in_subtransaction(|| store.compact(key, folds)) {
        Err(failure) if waits || is_temporary(&failure) => failure.caught.rethrow(),
        Err(failure) => {
            let (table, why) = (&store.table.name, failure.refusal("").message);
            pgrx::warning!("a row of table \"{table}\" cannot take what was typed: {why}");
            store.write("UPDATE {lags} SET failed_at = clock_timestamp() WHERE row_id {is} $1", &[], &[key]);
        }
        Ok(()) => {}
    }
}

fn is_temporary(failure: &Failure) -> bool {
    is_transient(&failure.sqlstate) && !failure.is_raised
}

/// Leaves of the subject's documents only what they say now, and has the keys of their edits shredded.
pub fn shred(subjects: i32, subject: &str) {
    let found: Vec<(String, String)> = select!(
        "SELECT json_build_array(name, subject) FROM ship.subjects JOIN ship.patterns USING (relation)
         WHERE id = $1 AND kind = 'collab' AND given[1] = ANY (columns)",
        subjects
    );
    for (name, column) in found {
        let store = DocumentStore::named(&name);
        let table = &store.table;
        let (key, column) = (&table.named(&table.key[0]).sql, &table.named(&column).sql);
        let sql = format!("SELECT {key} FROM {} WHERE {column}::text = $1 FOR NO KEY UPDATE", table.sql);
        let select = || Statement::new(&sql, vec![TEXTOID]).write(arguments![subject]);
        for key in as_restricted_owner(table.owner.0, || with_search_path(c"pg_catalog, pg_temp", select)).concat() {
            let key = store.key(&DocumentStore::spell(&key));
            store.subject(key).map(Action::Shred).into_iter().for_each(Action::defer);
            store.forget_if_shredded(key);
        }
    }
}

impl DocumentStore {
    /// Appends an op that fits the document at version `head`. The row must be locked.
    pub(super) fn add(&self, key: Argument, head: i32, length: usize, id: Option<&str>, op: &TextOp) -> Added {
        let length = length_after(op, length);
        self.append(key, head + 1, id, op, length);
        Added {
            must_fold: self.scrub(key, head, op),
            must_weigh: op.weight().saturating_add(op.marking_weight() / 32) > HEAVY_BYTES
                || (head + 1) % WEIGHED_EVERY == 0,
            may_outdate_column: id.is_some() && op.deleted() > 0,
            length,
        }
    }

    /// Does what cannot wait for a pause in typing, and refuses an edit that takes the document past its limit.
    pub(super) fn keep_up(
        &self,
        key: Argument,
        Added { mut must_fold, must_weigh, may_outdate_column, length }: Added,
    ) {
        if must_weigh {
            let edits = self.unfolded(key);
            within_limit(document::fold(&edits));
            must_fold |= loaded_bytes(&edits) > MAX_WEIGHT / 2;
        }
        let most_deleted = MOST_DELETED.max(length / CHARACTERS_PER_DELETED);
        if must_fold || (may_outdate_column && unmarked(&self.unsettled(key)).deleted() >= most_deleted) {
            // A trigger's objection is no reason to refuse typing. The pause tries again, and tells of it.
            let work = || if must_fold { self.compact(key, true) } else { self.settle(key) };
            if let Some(failure) = in_subtransaction(work).err().filter(|failure| is_temporary(failure)) {
                failure.caught.rethrow();
            }
        }
        if must_weigh && must_fold && loaded_bytes(&self.unfolded(key)) > MAX_WEIGHT {
            within_limit(Err(TooLarge))
        }
    }

    /// Writers must be locked out.
    pub fn settle_all(&self) {
        for key in self.read("SELECT row_id FROM {lags}", &[], &[None]).concat() {
            self.settle(self.key(&Self::spell(&key)));
        }
    }

    /// A row may be blanked before or after its subject is shredded, in the same transaction.
    pub(super) fn forget_if_shredded(&self, key: Argument) {
        if self.subject(key).is_some_and(|subject| Action::Shred(subject).is_deferred()) {
            self.compact(key, true);
            self.write("DELETE FROM {edits} WHERE row_id {is} $1 AND folded_at IS NOT NULL", &[], &[key]);
        }
    }

    /// It first brings the column up to date, since an `UPDATE` needs the version that the column has.
    fn compact(&self, key: Argument, is_forced: bool) {
        self.settle(key);
        let edits = self.unfolded(key);
        let Some(last) = edits.last().filter(|last| !last.is_whole) else { return };
        let is_forced = is_forced || edits.iter().filter(|edit| !edit.is_whole).count() > MAX_UNFOLDED;
        let is_due = |document_bytes: usize| is_forced || loaded_bytes(&edits) > 2 * document_bytes + SLACK_BYTES;
        // One whose marks are past the limit stays as it is, and takes only edits that bring it back.
        if is_due(last.length)
            && let Ok(pieces) = document::fold(&edits).and_then(|document| document.pieces(PIECE_SIZE))
        {
            let bytes = pieces.iter().map(|piece| within_limit(piece.json()).len() + EDIT_BYTES);
            if is_due(bytes.sum()) {
                self.fold(key, &edits, &pieces);
            }
        }
    }
}

fn loaded_bytes(edits: &[Edit]) -> usize {
    edits.iter().map(|edit| edit.op.as_ref().map_or(MAX_WEIGHT, String::len) + EDIT_BYTES).sum()
}
