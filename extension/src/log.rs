//! Holds a transaction's facts, and writes them to `ship.log` before it commits.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;

use pgrx::pg_sys::{self, Oid, SubXactEvent, XactEvent};
use pgrx::{pg_extern, pg_guard};
use rustc_hash::FxHashMap;
use shiprel::Value;
use shiprel::fact::{Fact, Kept};
use shiprel::format::{self, LOG_FORMAT};
use shiprel::mark::Mark;

use crate::pg::session::{set_local, with_latest_snapshot};
use crate::pg::statement::own_statement;
use crate::{erasure, orders, stored};

/// A row of the log is written once this much is waiting.
const SPILL_BYTES: usize = 256 * 1024;

thread_local! {
    static PENDING: RefCell<Pending> = RefCell::default();
    static STRETCH: Cell<u64> = const { Cell::new(0) };
}

#[derive(Default)]
struct Pending {
    waiting: Waiting,
    /// How to undo each open subtransaction, and `changes` when it began. Those older than this library have no entry.
    undo: Vec<(Undo, u64)>,
    /// How many row changes and resets stand.
    changes: u64,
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

enum Undo {
    Truncate {
        bytes: usize,
        marks: usize,
    },
    /// What was waiting when the subtransaction began has since been written inside it, so a
    /// rollback takes that out of the log too, and it must wait again.
    Restore(Waiting),
}

/// Logs `fact` if the current subtransaction commits.
pub fn record(fact: &Fact) {
    append(fact, []);
    spill();
}

/// Like [`record`], but the next fact goes into the same row of the log. Call [`spill`] after the last.
pub fn append(fact: &Fact, marks: impl IntoIterator<Item = Mark>) {
    PENDING.with_borrow_mut(|Pending { waiting, changes, .. }| {
        if waiting.row.is_empty() {
            waiting.row.push(LOG_FORMAT);
        }
        format::append(&mut waiting.row, fact);
        let reset = if let Fact::Reset(shape) = fact { Some(Mark::of_reset(*shape)) } else { None };
        waiting.marks.extend(marks.into_iter().chain(reset).map(|mark| mark.0));
        *changes += u64::from(fact.is_change());
    });
}

/// Writes what is waiting, if that is enough for a row.
pub fn spill() {
    if PENDING.with_borrow(|pending| pending.waiting.row.len() >= SPILL_BYTES) {
        flush();
    }
}

/// How many changes the transaction has made, and not rolled back.
pub fn changes() -> u64 {
    PENDING.with_borrow(|pending| pending.changes)
}

/// While this number stays, what was appended under it is still waiting.
pub fn stretch() -> u64 {
    STRETCH.get()
}

/// The facts of a stored row.
pub fn open(row: &[u8]) -> Vec<Kept> {
    erasure::open(stored::decode(row))
}

/// Whether `table` has moved to another file since this transaction last wrote it. `CLUSTER` does
/// that with no event, and the positions in earlier facts then mean nothing.
pub fn has_moved(table: Oid, file: Oid) -> bool {
    PENDING.with_borrow_mut(|pending| pending.files.insert(table, file).is_some_and(|before| before != file))
}

/// Commits a mark that the fanout can find in the stream, and leaves nothing in the log.
#[pg_extern(sql = false)]
fn barrier(number: &[u8]) {
    // No standby needs it, and one that is away must not hold joins up.
    set_local(c"synchronous_commit", c"local");
    let mut row = vec![LOG_FORMAT];
    format::append(&mut row, &Fact::Barrier(crate::decode(number)));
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
own_statement!(fn stamp(ids: Vec<i64>) -> write =
    "UPDATE ship.log SET at = (SELECT pg_catalog.clock_timestamp()) WHERE id OPERATOR(pg_catalog.=) ANY ($1)");

/// Writes what is waiting now, so that this transaction can read it.
pub fn flush() {
    STRETCH.set(STRETCH.get() + 1);
    let Waiting { row, mut marks } = PENDING.with_borrow_mut(|Pending { waiting, undo, .. }| {
        for (undo, _) in undo {
            if let Undo::Truncate { bytes, marks } = *undo {
                *undo = Undo::Restore(Waiting {
                    row: waiting.row[..bytes].to_vec(),
                    marks: waiting.marks[..marks].to_vec(),
                });
            }
        }
        std::mem::take(waiting)
    });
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
        erasure::protect(id, &row);
    });
}

/// History shows a transaction at one moment, which is that of its commit.
fn finish() {
    let has_written = PENDING.with_borrow(|pending| !pending.written.is_empty());
    flush();
    if has_written && is_installed() {
        with_latest_snapshot(|| stamp(PENDING.with_borrow_mut(|pending| std::mem::take(&mut pending.written))));
    }
    if !orders::is_empty() && is_installed() {
        erasure::finish();
    }
}

/// The transaction may have dropped the extension since it wrote.
fn is_installed() -> bool {
    // SAFETY: the name is terminated.
    unsafe { pg_sys::get_extension_oid(c"ship_sync".as_ptr(), true) != Oid::INVALID }
}

/// Registers for good: pgrx's own callbacks are not cleared on `PREPARE TRANSACTION`.
pub fn register_callbacks() {
    // SAFETY: the functions live as long as the process.
    unsafe {
        pg_sys::RegisterXactCallback(Some(on_transaction), std::ptr::null_mut());
        pg_sys::RegisterSubXactCallback(Some(on_subtransaction), std::ptr::null_mut());
    }
}

/// Only the events before the commit may fail: a panic in any other restarts the cluster.
#[pg_guard]
unsafe extern "C-unwind" fn on_transaction(event: XactEvent::Type, _argument: *mut c_void) {
    match event {
        XactEvent::XACT_EVENT_PRE_COMMIT | XactEvent::XACT_EVENT_PRE_PREPARE => finish(),
        _ => {
            STRETCH.set(STRETCH.get() + 1);
            PENDING.take();
            drop(orders::take());
        }
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    child: pg_sys::SubTransactionId,
    _parent: pg_sys::SubTransactionId,
    _argument: *mut c_void,
) {
    PENDING.with_borrow_mut(|Pending { waiting, undo, changes, .. }| match event {
        SubXactEvent::SUBXACT_EVENT_START_SUB => {
            undo.push((Undo::Truncate { bytes: waiting.row.len(), marks: waiting.marks.len() }, *changes));
        }
        SubXactEvent::SUBXACT_EVENT_COMMIT_SUB => drop(undo.pop()),
        SubXactEvent::SUBXACT_EVENT_ABORT_SUB => {
            STRETCH.set(STRETCH.get() + 1);
            orders::revoke(child);
            let (undo, before) = undo.pop().unwrap_or((Undo::Restore(Waiting::default()), 0));
            *changes = before;
            match undo {
                Undo::Truncate { bytes, marks } => {
                    waiting.row.truncate(bytes);
                    waiting.marks.truncate(marks);
                }
                Undo::Restore(earlier) => *waiting = earlier,
            }
        }
        _ => {}
    });
}
