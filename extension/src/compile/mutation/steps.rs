//! The statements that apply a mutation: its own, and the checks among them.

use pgrx::pg_sys;
use shiprel::manifest::{Conflict, Op};

use super::addresses::Rows;
use super::ops::Write;
use super::plan::Step;
use super::references::Reference;
use crate::catalog::Catalog;
use crate::catalog::keys::Keys;
use crate::catalog::table::Table;
use crate::pg::select::{holds, select};

/// Takes the SQL of each write.
///
/// A foreign key is checked before its statement if it can be, since Postgres would otherwise get
/// to refuse a missing target first, and so tell it from a hidden one by which error comes.
pub fn of<'a>(catalog: &Catalog, statements: impl IntoIterator<Item = (String, &'a Write)>) -> Vec<Step> {
    let (mut steps, mut last) = (Vec::new(), Vec::new());
    for (sql, Write { table, ops }) in statements {
        let keys = Keys::of(table);
        let all_rows = || ops.iter().map(|op| Rows { catalog, table, key: &keys.primary, op });
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for reference in all_rows().flat_map(|rows| keys.foreign.iter().map(move |foreign| Reference { rows, foreign }))
        {
            for (sql, must_follow) in reference.checks() {
                let early = if must_follow { &mut after } else { &mut before };
                let queue = if reference.foreign.is_deferred { &mut last } else { early };
                if !queue.contains(&sql) {
                    queue.push(sql);
                }
            }
        }
        let unreadable = || all_rows().map(|rows| rows.unreadable()).collect::<Vec<_>>().join(" UNION ALL ");
        steps.extend(before.into_iter().map(Step::check));
        let has_veto = ops.first().is_some_and(|op| has_veto(table, op));
        // A trigger that skips an update which would change nothing has not refused it.
        let unwritable = || all_rows().next().filter(|_| has_veto)?.unwritable();
        let unreadable = ops.iter().any(can_skip).then(unreadable).or_else(unwritable);
        steps.push(Step { sql, ops: ops.clone(), unreadable, has_veto });
        steps.extend(after.into_iter().map(Step::check));
    }
    steps.extend(last.into_iter().map(Step::check));
    steps
}

/// Whether Postgres can pass over the op's row without asking if the caller may read it.
fn can_skip(op: &Op) -> bool {
    matches!(op, Op::Insert { on_conflict: Some(Conflict::DoNothing | Conflict::DoUpdate { guard: Some(_), .. }), .. })
}

/// Whether a row trigger runs before the op.
fn has_veto(table: &Table, op: &Op) -> bool {
    let event = match op {
        Op::Insert { .. } => pg_sys::TRIGGER_TYPE_INSERT,
        Op::Update { .. } => pg_sys::TRIGGER_TYPE_UPDATE,
        Op::Delete { .. } => pg_sys::TRIGGER_TYPE_DELETE,
    };
    holds(select!(
        "SELECT to_json(true) FROM pg_trigger WHERE tgrelid = ANY (ship.family($1)) AND tgtype & $2 = $2 LIMIT 1",
        table.oid.0,
        (pg_sys::TRIGGER_TYPE_ROW | pg_sys::TRIGGER_TYPE_BEFORE | event) as i32
    ))
}
