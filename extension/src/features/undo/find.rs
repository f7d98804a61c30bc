//! What the log says of a user's writes, and of what came after them.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use shiprel::history::{Changeset, Image};
use shiprel::log::mark::{Mark, RowId};
use shiprel::log::note::Turn;
use shiprel::undo::{Later, Obstacle, Plan, Turns};

use super::refusal::{Refuser, too_large};
use super::rows;
use crate::capture::author;
use crate::compile::mutation::plan::PATCH_PREFIX;
use crate::compile::mutation::undo::unsynced_dependent;
use crate::features::log_search::search;
use crate::features::log_search::table::LoggedTable;
use crate::log;
use crate::pg::session::with_latest_snapshot;
use crate::write::session;

/// Of the log's rows that hold the writes.
const MAX_BYTES: usize = 32 << 20;

/// How many rows of the log are read for the writes, and again for what came after.
const MAX_LOG_ROWS: usize = 20_000;

/// Each is remembered, and one transaction can make any number.
const MAX_LATER_EDITS: usize = 500_000;

/// The current user's writes with these ids that are due for `turn`, the latest turned first. Nobody
/// else can turn them until the transaction ends.
pub fn writes(ids: &[String], turn: Turn) -> Vec<Turns> {
    let me = author::person();
    let marks = || ids.iter().map(|id| Mark::of_write(&me, id));
    let mut found: FxHashMap<&str, Vec<Changeset>> = ids.iter().map(|id| (id.as_str(), Vec::new())).collect();
    log::flush();
    search::lock(marks());
    let mut total_bytes = 0;
    read(marks(), 0, turn, |changesets, bytes| {
        total_bytes += bytes;
        if total_bytes > MAX_BYTES {
            too_large(&format!("is of over {} MB of rows", MAX_BYTES >> 20), turn);
        }
        for changeset in changesets.into_iter().filter(|changeset| changeset.author.person == me) {
            if let Some(earlier) = changeset.write_id().and_then(|id| found.get_mut(id)) {
                Changeset::join(earlier, vec![changeset]);
            }
        }
    });
    let mut due: Vec<_> = found.into_values().filter_map(Turns::of).filter(|write| write.next() == turn).collect();
    due.sort_by_key(|write| Reverse(write.latest().position));
    due
}

/// What `ship.undo()` and `ship.redo()` mean with no key: this session's latest write that is due for `turn`, if any.
pub fn latest(turn: Turn) -> Vec<Turns> {
    let candidates = session::recent().into_iter().filter(|(_, last)| (*last == Turn::Undo) == (turn == Turn::Redo));
    candidates.map(|(id, _)| writes(&[id], turn)).find(|found| !found.is_empty()).unwrap_or_default()
}

/// What has happened to the rows of these writes since the first of them.
pub fn later<'a>(plans: impl Iterator<Item = (&'a Turns, &'a Plan)>) -> Later {
    let (mut rows, mut first) = (FxHashSet::default(), i64::MAX);
    for (write, plan) in plans {
        rows.extend(plan.contestable().map(Image::id));
        first = first.min(write.latest().position.log_id());
    }
    since(rows, first)
}

/// What has happened to the rows, from one row of the log on.
pub fn since(rows: FxHashSet<RowId>, first: i64) -> Later {
    let marks: Vec<_> = rows.iter().map(RowId::change).collect();
    let mut later = Later::new(author::person(), rows);
    read(marks, first, Turn::Undo, |changesets, _| {
        changesets.iter().for_each(|changeset| later.add(changeset));
        if later.edits > MAX_LATER_EDITS {
            too_large(&format!("is of rows that have been edited over {MAX_LATER_EDITS} times since"), Turn::Undo);
        }
    });
    later
}

/// Refuses a plan whose tables have changed under it.
pub fn check_tables(write: &Turns, plan: &Plan) {
    let refuser = Refuser(write);
    let resets = rows::by_table(plan.rows()).into_iter().flat_map(|(table, _)| Vec::from_iter(table.reset_marks()));
    let since = write.first().position.log_id()..=i64::MAX;
    if !with_latest_snapshot(|| search::marked(resets, since, 1)).is_empty() {
        refuser.impossible("its table has been truncated, rewritten or imported into since");
    }
    let loses_rows = |(logged, _): &(std::rc::Rc<LoggedTable>, _)| unsynced_dependent(logged.table.oid.0).is_some();
    if write.next() == Turn::Undo && rows::by_table(&plan.restores).iter().any(loses_rows) {
        refuser.obstructed(Obstacle::Lossy);
    }
    if write.mutation().starts_with(PATCH_PREFIX) {
        for edit in &plan.edits {
            let writable = rows::logged(&edit.from).table.writable.clone().unwrap_or_default();
            if !edit.set.union(&edit.inc).all(|column| writable.contains(column)) {
                refuser.impossible("its column is no longer writable");
            }
        }
    }
}

/// Whatever the isolation level, it reads all that has been committed.
fn read(marks: impl IntoIterator<Item = Mark>, first: i64, turn: Turn, mut take: impl FnMut(Vec<Changeset>, usize)) {
    with_latest_snapshot(|| {
        let ids = search::marked(marks, first..=i64::MAX, MAX_LOG_ROWS + 1);
        if ids.len() > MAX_LOG_ROWS {
            too_large(&format!("is of rows that over {MAX_LOG_ROWS} transactions have written since"), turn);
        }
        for id in ids {
            let (changesets, bytes) = search::changesets(id, LoggedTable::layout_of);
            take(changesets, bytes);
        }
    });
}
