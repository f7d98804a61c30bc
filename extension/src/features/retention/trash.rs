//! Purging rows that have been in the trash for longer than their window.

use pgrx::iter::SetOfIterator;
use pgrx::pg_sys::{self, Oid};
use pgrx::{JsonB, pg_extern};
use serde::{Deserialize, Serialize};
use shiprel::Value;
use shiprel::log::fact::is_transient;

use super::steps::{begin_step, check_caller};
use crate::pg::catch::in_subtransaction;
use crate::pg::oid::Id;
use crate::pg::select::{perform, select};
use crate::pg::session::{as_restricted_owner, with_settings};
use crate::pg::statement::{Statement, arguments};

const BATCH_ROWS: usize = 200;

/// The places of the rows whose time is up, in batches. The table is read once, whether or not an index helps.
#[pg_extern(sql = false)]
fn due_trash(relation: Oid) -> SetOfIterator<'static, String> {
    check_caller();
    let batches = Trash::of(relation).map(|Trash { owner, table, is_due }| {
        let sql = format!(
            "SELECT pg_catalog.string_agg(place::pg_catalog.text, ' ') FROM (
               SELECT ctid AS place, pg_catalog.row_number() OVER () AS number FROM {table} WHERE {is_due}) due
             GROUP BY number OPERATOR(pg_catalog./) {BATCH_ROWS}"
        );
        as_restricted_owner(owner.0, || Statement::new(&sql, Vec::new()).read(&[])).concat()
    });
    let text = |batch| if let Value::Text(batch) = batch { Some(batch.into_string()) } else { None };
    SetOfIterator::new(batches.into_iter().flatten().filter_map(text))
}

/// Deletes those rows of a batch that are still due, and that nobody is using.
#[pg_extern(sql = false)]
fn purge_trash(relation: Oid, batch: &str) -> JsonB {
    begin_step();
    let mut progress = Progress::default();
    if let Some(Trash { owner, table, is_due }) = Trash::of(relation) {
        // A trigger that waited for the commit would run with the caller's rights.
        perform!("SET CONSTRAINTS ALL IMMEDIATE");
        let sql =
            format!("DELETE FROM {table} WHERE ctid OPERATOR(pg_catalog.=) ANY ($1::pg_catalog.tid[]) AND {is_due}");
        let delete = Statement::new(&sql, vec![pg_sys::TEXTARRAYOID]);
        progress.purge(&delete, owner.0, &batch.split(' ').take(BATCH_ROWS).collect::<Vec<_>>());
    }
    JsonB(serde_json::json!(progress))
}

#[derive(Deserialize)]
struct Trash {
    owner: Id,
    table: String,
    is_due: String,
}

impl Trash {
    fn of(relation: Oid) -> Option<Self> {
        select!(
            "SELECT json_build_object('owner', relowner, 'table', relation::text, 'is_due',
               format('%I OPERATOR(pg_catalog.<) %L::pg_catalog.timestamptz', soft_delete, to_json(now() - trash) #>> '{}'))
             FROM ship.kept JOIN ship.synced USING (relation) JOIN pg_class ON oid = relation
             WHERE relation = $1 AND trash IS NOT NULL AND NOT ship.is_pinned(relation)",
            relation
        )
        .pop()
    }
}

#[derive(Default, Serialize)]
struct Progress {
    purged: u64,
    /// Why some row could not go.
    obstacle: Option<String>,
    /// How many more times the batch may wait for a lock. Writers may be waiting for the rows that it has deleted.
    #[serde(skip)]
    waits: u32,
}

impl Progress {
    const MAX_WAITS: u32 = 16;

    /// Halves what fails, so that a row that cannot go keeps no other.
    fn purge(&mut self, delete: &Statement, owner: Oid, places: &[&str]) {
        let run = || with_settings(&[(c"lock_timeout", c"10ms")], || delete.count(arguments![places.to_vec()]));
        let failure = match in_subtransaction(|| as_restricted_owner(owner, run)) {
            Ok(purged) => return self.purged += purged,
            Err(failure) => failure,
        };
        if failure.sqlstate == "55P03" {
            self.waits += 1;
        } else if is_transient(&failure.sqlstate) && !failure.is_raised {
            failure.caught.rethrow();
        }
        if places.len() == 1 || self.waits > Self::MAX_WAITS {
            self.obstacle = Some(failure.refusal("").message);
        } else {
            places.chunks(places.len().div_ceil(2)).for_each(|half| self.purge(delete, owner, half));
        }
    }
}
