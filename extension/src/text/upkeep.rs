//! What follows typing: bringing columns up to date, folding edits, and forgetting them.

use pgrx::iter::TableIterator;
use pgrx::pg_sys::TEXTOID;
use pgrx::{IntoDatum, name, pg_extern};
use shiprel::Value;
use shiprel::fact::is_transient;

use super::edit;
use super::sidecar::Sidecar;
use crate::compile::select::{perform, select};
use crate::erasure::Subject;
use crate::orders::{self, Order};
use crate::pg::error::in_subtransaction;
use crate::pg::session::{as_keeper, with_search_path};
use crate::pg::statement::{Argument, Statement, arguments};
use crate::retention::check_caller;

/// About what a client is sent for an edit, beside its op.
const EDIT_BYTES: usize = 100;
/// Edits are folded once a client would load this much more than twice the document.
const SLACK_BYTES: usize = 32 << 10;

/// A column is due once typing has paused, or has gone on for ten times as long as that pause. The pause grows with
/// the document, and so with what a rewrite costs.
const LAGGING: &str = "
    SELECT row_id, clock_timestamp() > least(at + pause, since + 10 * pause) FROM {lags} lag, LATERAL (
      SELECT at, interval '1 s' + length * interval '5 us' AS pause FROM {edits}
      WHERE row_id {is} lag.row_id ORDER BY rev DESC LIMIT 1) last
    WHERE failed_at IS NULL OR failed_at < clock_timestamp() - interval '1 minute'";

#[pg_extern(sql = false)]
fn lagging_text() -> TableIterator<'static, (name!(name, String), name!(key, String), name!(is_due, bool))> {
    check_caller();
    let names: Vec<String> = select!("SELECT to_json(name) FROM ship.patterns WHERE kind = 'collab'");
    let lagging = names.into_iter().flat_map(|name| {
        let rows = Sidecar::named(&name).read(LAGGING, &[], &[None]).into_iter();
        rows.map(move |row| (name.clone(), Sidecar::spell(&row[0]), row[1] == Value::Bool(true)))
    });
    TableIterator::new(lagging.collect::<Vec<_>>())
}

/// The documents with an edit that is past retention, and that cannot go until it is folded.
#[pg_extern(sql = false)]
fn expiring_text() -> TableIterator<'static, (name!(name, String), name!(key, String))> {
    check_caller();
    let windows: Vec<(String, String)> = select!(
        "SELECT json_build_array(name, now() - hot) FROM ship.patterns JOIN ship.kept USING (relation)
         WHERE kind = 'collab' AND NOT is_held"
    );
    let expiring = windows.into_iter().flat_map(|(name, cutoff)| {
        let sql = "SELECT DISTINCT row_id FROM {edits}
                   WHERE folded_at IS NULL AND NOT is_whole AND rev > 1 AND at < $2::timestamptz";
        let rows = Sidecar::named(&name).read(sql, &[TEXTOID], &[None, cutoff.into_datum()]).into_iter();
        rows.map(move |row| (name.clone(), Sidecar::spell(&row[0])))
    });
    TableIterator::new(expiring.collect::<Vec<_>>())
}

/// Unless it `waits`, it passes over a row that is locked, and only warns of one that cannot be updated.
#[pg_extern(sql = false)]
fn settle_document(name: &str, key: &str, folds: bool, waits: bool) {
    check_caller();
    // A trigger that waited for the commit would run with the caller's rights.
    perform!("SET CONSTRAINTS ALL IMMEDIATE");
    let sidecar = Sidecar::named(name);
    let key = sidecar.key(key);
    if !sidecar.lock_to_settle(key, waits) {
        return;
    }
    match in_subtransaction(|| sidecar.compact(key, folds)) {
        Err(failure) if waits || (is_transient(&failure.sqlstate) && !failure.is_raised) => failure.caught.rethrow(),
        Err(failure) => {
            let (table, why) = (&sidecar.table.name, failure.refusal("").message);
            pgrx::warning!("a row of table \"{table}\" cannot take what was typed: {why}");
            sidecar.write("UPDATE {lags} SET failed_at = clock_timestamp() WHERE row_id {is} $1", &[], &[key]);
        }
        Ok(()) => {}
    }
}

/// Leaves of the subject's documents only what they say now, and orders the keys of their edits shredded.
pub fn shred(subject: &Subject) {
    let found: Vec<(String, String)> = select!(
        "SELECT json_build_array(name, subject) FROM ship.subjects JOIN ship.patterns USING (relation)
         WHERE id = $1 AND kind = 'collab' AND given[1] = ANY (columns)",
        subject.subjects
    );
    for (name, column) in found {
        let sidecar = Sidecar::named(&name);
        let table = &sidecar.table;
        let (key, column) = (&table.named(&table.key[0]).sql, &table.named(&column).sql);
        let sql = format!("SELECT {key} FROM {} WHERE {column}::text = $1 FOR NO KEY UPDATE", table.sql);
        let select = || Statement::new(&sql, vec![TEXTOID]).write(arguments![subject.name.as_str()]);
        for key in as_keeper(table.owner.0, || with_search_path(c"pg_catalog, pg_temp", select)).concat() {
            let key = sidecar.key(&Sidecar::spell(&key));
            sidecar.subject(key).map(Order::Shred).into_iter().for_each(orders::give);
            sidecar.forget_if_shredded(key);
        }
    }
}

impl Sidecar {
    /// Writers must be locked out.
    pub fn settle_all(&self) {
        for key in self.read("SELECT row_id FROM {lags}", &[], &[None]).concat() {
            self.settle(self.key(&Self::spell(&key)));
        }
    }

    /// A row may be blanked before or after its subject is shredded, in the same transaction.
    pub(super) fn forget_if_shredded(&self, key: Argument) {
        if self.subject(key).is_some_and(|subject| orders::has(&Order::Shred(subject))) {
            self.compact(key, true);
            self.write("DELETE FROM {edits} WHERE row_id {is} $1 AND folded_at IS NOT NULL", &[], &[key]);
        }
    }

    /// It first brings the column up to date, since an `UPDATE` needs the version that the column has.
    fn compact(&self, key: Argument, is_forced: bool) {
        self.settle(key);
        let edits = self.unfolded(key);
        let Some(last) = edits.last().filter(|last| !last.is_whole) else { return };
        let loaded_bytes: usize = edits.iter().map(|edit| edit.op.len() + EDIT_BYTES).sum();
        let is_due = |document_bytes: usize| is_forced || loaded_bytes > 2 * document_bytes + SLACK_BYTES;
        if is_due(last.length) {
            let document = edit::fold(&edits).to_string();
            if is_due(document.len()) {
                self.fold(key, last, &document);
            }
        }
    }
}
