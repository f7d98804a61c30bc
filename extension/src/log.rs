//! Holds a transaction's facts, and writes them to `ship.log` before it commits.

use std::cell::RefCell;
use std::ffi::c_void;

use pgrx::pg_sys::{self, Oid, SubXactEvent, XactEvent};
use pgrx::{pg_extern, pg_guard};
use rustc_hash::FxHashMap;
use shiprel::Value;
use shiprel::fact::Fact;
use shiprel::format::{self, LOG_FORMAT};

use crate::pg::session::{set_local, with_latest_snapshot};
use crate::pg::statement::own_statement;

/// A row of the log is written once this much is waiting.
const SPILL_BYTES: usize = 256 * 1024;

thread_local! {
    static PENDING: RefCell<Pending> = RefCell::default();
}

#[derive(Default)]
struct Pending {
    /// The next row of the log, or nothing.
    row: Vec<u8>,
    /// How to undo each open subtransaction. Those older than this library have no entry.
    undo: Vec<Undo>,
    /// The file that each written table had at its latest write.
    files: FxHashMap<Oid, Oid>,
}

enum Undo {
    Truncate(usize),
    /// What was waiting when the subtransaction began has since been written inside it, so a
    /// rollback takes that out of the log too, and it must wait again.
    Restore(Vec<u8>),
}

/// Logs `fact` if the current subtransaction commits.
pub fn record(fact: &Fact) {
    let is_full = PENDING.with_borrow_mut(|pending| {
        if pending.row.is_empty() {
            pending.row.push(LOG_FORMAT);
        }
        format::append(&mut pending.row, fact);
        pending.row.len() >= SPILL_BYTES
    });
    if is_full {
        flush();
    }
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
    if let [Value::BigInt(id)] = insert_returning_id(&row).concat()[..] {
        delete(id);
    }
}

own_statement!(fn insert(facts: &[u8]) -> write = "INSERT INTO ship.log (facts) VALUES ($1)");
own_statement!(fn insert_returning_id(facts: &[u8]) -> write = "INSERT INTO ship.log (facts) VALUES ($1) RETURNING id");
own_statement!(fn delete(id: i64) -> write = "DELETE FROM ship.log WHERE id OPERATOR(pg_catalog.=) $1");

fn flush() {
    let row = PENDING.with_borrow_mut(|pending| {
        for undo in &mut pending.undo {
            if let Undo::Truncate(length) = *undo {
                *undo = Undo::Restore(pending.row[..length].to_vec());
            }
        }
        std::mem::take(&mut pending.row)
    });
    // The transaction may have dropped the extension since it wrote.
    // SAFETY: the name is terminated.
    if !row.is_empty() && unsafe { pg_sys::get_extension_oid(c"ship_sync".as_ptr(), true) } != Oid::INVALID {
        with_latest_snapshot(|| insert(&row));
    }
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
        XactEvent::XACT_EVENT_PRE_COMMIT | XactEvent::XACT_EVENT_PRE_PREPARE => flush(),
        _ => drop(PENDING.take()),
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    _child: pg_sys::SubTransactionId,
    _parent: pg_sys::SubTransactionId,
    _argument: *mut c_void,
) {
    PENDING.with_borrow_mut(|pending| match event {
        SubXactEvent::SUBXACT_EVENT_START_SUB => pending.undo.push(Undo::Truncate(pending.row.len())),
        SubXactEvent::SUBXACT_EVENT_COMMIT_SUB => drop(pending.undo.pop()),
        SubXactEvent::SUBXACT_EVENT_ABORT_SUB => match pending.undo.pop() {
            Some(Undo::Truncate(length)) => pending.row.truncate(length),
            Some(Undo::Restore(row)) => pending.row = row,
            None => pending.row.clear(),
        },
        _ => {}
    });
}
