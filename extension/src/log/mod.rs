//! Holds a transaction's facts, and writes them to `ship.log` before it commits.

pub mod standby;
pub mod stored;

use std::cell::{Cell, RefCell};

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::Value;
use shiprel::format::{self, LOG_FORMAT};
use shiprel::log::fact::Fact;
use shiprel::log::mark::Mark;

use crate::hooks;
use crate::pg::cache;
use crate::pg::convert::decode;
use crate::pg::memory::Appender;
use crate::pg::session::{is_installed, set_local, with_latest_snapshot};
use crate::pg::statement::own_statement;

/// A row of the log is written once this much is waiting.
const SPILL_BYTES: usize = 256 * 1024;

/// Once this much is kept for rollbacks, rows are written at the smaller size. So each further savepoint that stays
/// open costs less here than it does in Postgres.
const MAX_KEPT_BYTES: usize = 2 << 20;
const SMALL_SPILL_BYTES: usize = 2048;

thread_local! {
    static PENDING: RefCell<Pending> = RefCell::default();
    static GENERATION: Cell<u64> = const { Cell::new(0) };
}

#[derive(Default)]
struct Pending {
    waiting: Waiting,
    /// The open subtransactions. Those older than this library have no entry.
    savepoints: Vec<Savepoint>,
    /// What was waiting when some of them began, and has since been written inside them. A rollback takes that out of
    /// the log too, so it must wait again. Each comes with the bytes that are kept up to and including it.
    kept: Vec<(Waiting, usize)>,
    /// How many row changes and resets stand.
    changes: u64,
    /// Whether anything was appended, even if that was rolled back.
    has_facts: bool,
    /// The rows with marks that are written already.
    written: Vec<i64>,
    /// The file that each written table had at its latest write.
    files: FxHashMap<Oid, Oid>,
}

/// The next row of the log, or nothing, and what `ship.trail` is to list it under.
#[derive(Default)]
struct Waiting {
    row: Vec<u8>,
    marks: Vec<i64>,
}

/// How far each part of [`Pending`] had come when a subtransaction began.
#[derive(Clone, Copy, Default)]
struct Savepoint {
    bytes: usize,
    marks: usize,
    kept: usize,
    changes: u64,
}

impl Pending {
    fn kept_bytes(&self) -> usize {
        self.kept.last().map_or(0, |(_, total)| *total)
    }

    /// One copy serves every subtransaction that began while this row was waiting, since each needs a start of it.
    fn take(&mut self) -> Waiting {
        if let Some(&Savepoint { bytes, marks, kept, .. }) = self.savepoints.last()
            && kept == self.kept.len()
        {
            let start =
                Waiting { row: self.waiting.row[..bytes].to_vec(), marks: self.waiting.marks[..marks].to_vec() };
            self.kept.push((start, self.kept_bytes() + bytes));
        }
        std::mem::take(&mut self.waiting)
    }
}

/// Logs `fact` if the current subtransaction commits.
pub fn record(fact: &Fact) {
    append(fact, []);
    spill();
}

/// Like [`record`], but the next fact goes into the same row of the log. Call [`spill`] after the last.
pub fn append(fact: &Fact, marks: impl IntoIterator<Item = Mark>) {
    PENDING.with_borrow_mut(|Pending { waiting, changes, has_facts, .. }| {
        if waiting.row.is_empty() {
            *has_facts = true;
            waiting.row.push(LOG_FORMAT);
        }
        format::append(Appender(&mut waiting.row), fact);
        let reset = if let Fact::Reset(shape) = fact { Some(Mark::of_reset(*shape)) } else { None };
        waiting.marks.extend(marks.into_iter().chain(reset).map(|mark| mark.0));
        *changes += u64::from(fact.bare().is_change());
    });
}

/// Writes what is waiting, if that is enough for a row.
pub fn spill() {
    let is_full = |pending: &Pending| {
        pending.waiting.row.len() >= if pending.kept_bytes() < MAX_KEPT_BYTES { SPILL_BYTES } else { SMALL_SPILL_BYTES }
    };
    if PENDING.with_borrow(is_full) {
        flush();
    }
}

/// How many changes the transaction has made, and not rolled back.
pub fn changes() -> u64 {
    PENDING.with_borrow(|pending| pending.changes)
}

/// While this number stays, what was appended under it is still waiting.
pub fn generation() -> u64 {
    GENERATION.get()
}

/// Whether `table` has moved to another file since this transaction last wrote it. `CLUSTER` does
/// that with no event, and the positions in earlier facts then mean nothing.
pub fn has_moved(table: Oid, file: Oid) -> bool {
    PENDING.with_borrow_mut(|pending| pending.files.insert(table, file).is_some_and(|before| before != file))
}

/// Commits a mark that the fanout can find in the stream, and leaves nothing in the log.
#[pg_extern(sql = false)]
fn barrier(number: &[u8]) {
    // No standby needs it, and one that is away must not hold resyncs up.
    set_local(c"synchronous_commit", c"local");
    let mut row = vec![LOG_FORMAT];
    format::append(&mut row, &Fact::Barrier(decode(number)));
    if let [Value::BigInt(id)] = insert(&row).concat()[..] {
        delete(id);
    }
}

own_statement!(fn insert(facts: &[u8]) -> write = "INSERT INTO ship.log (facts) VALUES ($1) RETURNING id");
own_statement!(fn delete(id: i64) -> write = "DELETE FROM ship.log WHERE id OPERATOR(pg_catalog.=) $1");

own_statement!(fn insert_marked(facts: &[u8], marks: Vec<i64>) -> write = "
    WITH logged AS (INSERT INTO ship.log (facts) VALUES ($1) RETURNING id),
      marked AS (INSERT INTO ship.trail SELECT pg_catalog.unnest($2), id FROM logged)
    TABLE logged");

/// Writes what is waiting now, so that this transaction can read it.
pub fn flush() {
    GENERATION.set(GENERATION.get() + 1);
    let Waiting { row, mut marks } = PENDING.with_borrow_mut(Pending::take);
    if row.is_empty() || !is_installed() {
        return;
    }
    marks.sort_unstable();
    marks.dedup();
    with_latest_snapshot(|| {
        let is_marked = !marks.is_empty();
        let written = if is_marked { insert_marked(&row, marks) } else { insert(&row) };
        let [Value::BigInt(id)] = written.concat()[..] else { unreachable!("both return the id") };
        PENDING.with_borrow_mut(|pending| pending.written.extend(is_marked.then_some(id)));
        hooks::features().for_each(|feature| feature.row_logged(id, &row));
    });
}

/// Writes the rest, just before the commit. History shows a transaction at one moment, which is this one.
pub fn finish() {
    let (has_facts, has_written) = PENDING.with_borrow(|pending| (pending.has_facts, !pending.written.is_empty()));
    if has_facts && let Some(confirmation) = standby::awaited() {
        append(&Fact::AwaitsStandby(confirmation), []);
    }
    flush();
    if has_written && is_installed() {
        stored::stamp(PENDING.with_borrow_mut(|pending| std::mem::take(&mut pending.written)));
    }
}

/// Forgets the transaction, which has ended.
pub fn clear() {
    GENERATION.set(GENERATION.get() + 1);
    PENDING.take();
}

pub fn begin_subtransaction() {
    PENDING.with_borrow_mut(|Pending { waiting, savepoints, kept, changes, .. }| {
        let (bytes, marks) = (waiting.row.len(), waiting.marks.len());
        savepoints.push(Savepoint { bytes, marks, kept: kept.len(), changes: *changes });
    });
}

pub fn commit_subtransaction() {
    PENDING.with_borrow_mut(|Pending { savepoints, kept, .. }| {
        savepoints.pop();
        kept.truncate(savepoints.last().map_or(0, |outer| outer.kept + 1));
    });
}

pub fn abort_subtransaction() {
    GENERATION.set(GENERATION.get() + 1);
    PENDING.with_borrow_mut(|Pending { waiting, savepoints, kept, changes, .. }| {
        let start = savepoints.pop().unwrap_or_default();
        if let Some((earlier, _)) = kept.drain(start.kept..).next() {
            *waiting = earlier;
        }
        waiting.row.truncate(start.bytes);
        waiting.marks.truncate(start.marks);
        *changes = start.changes;
    });
}

/// Tells every backend and every fanout, as of this transaction's commit, that declarations or
/// access rules have changed.
pub fn redeclared() {
    cache::invalidate_all();
    record(&Fact::Redeclared);
}
