//! The trigger that keeps a table a tree, whoever writes it.
//!
//! It runs when a statement has made all its changes. It first takes the lock of the row's scope,
//! and only then reads, in the latest snapshot and past row security. So of two moves that would
//! make a cycle together, the later sees the earlier, at any isolation level.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Datum, Oid};

use super::rows::{Flaw, Node, Rows};
use super::walk::{self, Command, Edit};
use crate::capture::author;
use crate::pg::cache::{Cache, cache};
use crate::pg::entry::entry;
use crate::pg::problem::{Outcome, Problem};

cache!(static TREES: Cache<Oid, Option<Rows>>);

/// Refuses a table whose rows are no tree, and keeps writers away from it until the transaction ends.
pub fn verify(relation: Oid) -> Outcome<()> {
    // SAFETY: any oid can be locked.
    unsafe { pg_sys::LockRelationOid(relation, pg_sys::ShareRowExclusiveLock as _) };
    let rows = rows_of(relation);
    let Some((rows, flaw)) = rows.as_ref().as_ref().and_then(|rows| Some((rows, rows.first_flaw()?))) else {
        return Ok(());
    };
    Err(Problem::new(PgSqlErrorCode::ERRCODE_CHECK_VIOLATION, format!("table \"{}\" cannot be a tree", rows.name))
        .detail(flaw)
        .hint("Give that row another parent, or none."))
}

entry!("ship_keep_tree", keep_tree);

fn keep_tree(fcinfo: pg_sys::FunctionCallInfo) -> Option<Datum> {
    // SAFETY: Postgres calls a trigger with its data.
    let trigger = unsafe { pgrx::called_as_trigger(fcinfo).then(|| &*(*fcinfo).context.cast::<pg_sys::TriggerData>()) };
    let is_ours = |event| pgrx::trigger_fired_after(event) && pgrx::trigger_fired_for_row(event);
    let Some(trigger) = trigger.filter(|trigger| is_ours(trigger.tg_event)) else {
        let code = PgSqlErrorCode::ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED;
        Problem::new(code, "ship.keep_tree() runs only as a trigger that ship.tree creates").raise();
    };
    // SAFETY: the relation is open.
    let (relation, description) = unsafe { ((*trigger.tg_relation).rd_id, (*trigger.tg_relation).rd_att) };
    // What a trigger returns after the event is ignored, but it may not be null.
    let Some(rows) = &*rows_of(relation) else { return Some(Datum::null()) };
    // SAFETY: a row trigger has a tuple of its relation, and an update has two.
    let read = |tuple| unsafe { (rows.node(tuple, description), rows.trash(tuple, description), Command::of(tuple)) };
    let (row, trash, command) = read(trigger.tg_trigtuple);
    match trigger.tg_event & pg_sys::TRIGGER_EVENT_OPMASK {
        pg_sys::TRIGGER_EVENT_INSERT => {
            walk::check(rows, command, &row, Edit::Insert);
            if trash.is_none() && has_trashed_parent(rows, command, &row) {
                // Only a scope makes such an insert a `request`, which may be refused.
                if rows.has_scope() { rows.refuse(&row, Flaw::TrashedParent) } else { rows.trash_with_parent(&row) }
            }
        }
        pg_sys::TRIGGER_EVENT_DELETE => rows.free_live_children(&row.key),
        _ => {
            let (new, new_trash, command) = read(trigger.tg_newtuple);
            if new != row {
                walk::check(rows, command, &new, Edit::Move { from: &row });
            }
            if new.parent != row.parent && new_trash.is_none() && has_trashed_parent(rows, command, &new) {
                rows.refuse(&new, Flaw::TrashedParent);
            }
            cascade(rows, &new, trash, new_trash);
        }
    }
    Some(Datum::null())
}

/// A mutation may have been made before its author heard that the parent is trashed. Plain SQL sees the present.
fn has_trashed_parent(rows: &Rows, command: Command, row: &Node) -> bool {
    author::is_writing() && row.parent.as_deref().is_some_and(|parent| rows.is_trashed(parent, command.transaction()))
}

fn cascade(rows: &Rows, row: &Node, before: Option<String>, after: Option<String>) {
    match (before, after) {
        (None, Some(_)) => rows.trash_descendants(&row.key),
        (Some(mark), after) if after.as_ref() != Some(&mark) => rows.remark_descendants(&row.key, &mark),
        _ => {}
    }
}

fn rows_of(relation: Oid) -> Rc<Option<Rows>> {
    TREES.with(|all| all.get(relation, || (Rows::of(relation), vec![relation])))
}
