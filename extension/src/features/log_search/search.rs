//! Following marks into the log, in the active snapshot.

use std::ops::RangeInclusive;
use std::rc::Rc;

use shiprel::Value;
use shiprel::history::{Changeset, Layout};
use shiprel::log::fact::ShapeId;
use shiprel::log::mark::Mark;

use crate::features::erasure::unseal;
use crate::pg::statement::own_statement;

/// Up to `limit` rows of the log that bear one of the marks, oldest first.
pub fn marked(marks: impl IntoIterator<Item = Mark>, ids: RangeInclusive<i64>, limit: usize) -> Vec<i64> {
    let found = select_marked(numbers(marks), *ids.start(), *ids.end(), limit as i64).concat();
    found.into_iter().filter_map(|id| if let Value::BigInt(id) = id { Some(id) } else { None }).collect()
}

/// Waits for whoever else has locked one of the marks.
pub fn lock(marks: impl IntoIterator<Item = Mark>) {
    lock_marked(numbers(marks));
}

/// The changesets in a row of the log, and its size. Only the shapes that have a `layout` give revisions.
pub fn changesets(id: i64, layout: impl FnMut(ShapeId) -> Option<Rc<Layout>>) -> (Vec<Changeset>, usize) {
    pgrx::check_for_interrupts!();
    match &select_facts(id).concat()[..] {
        [Value::Bytes(row)] => (Changeset::split(id, unseal::facts(row), layout), row.len()),
        _ => (Vec::new(), 0),
    }
}

pub fn numbers(marks: impl IntoIterator<Item = Mark>) -> Vec<i64> {
    marks.into_iter().map(|mark| mark.0).collect()
}

own_statement!(fn select_marked(marks: Vec<i64>, first: i64, last: i64, limit: i64) -> read = "
    SELECT DISTINCT log_id FROM ship.trail WHERE mark OPERATOR(pg_catalog.=) ANY ($1)
      AND log_id OPERATOR(pg_catalog.>=) $2 AND log_id OPERATOR(pg_catalog.<=) $3 ORDER BY log_id LIMIT $4");
own_statement!(fn lock_marked(marks: Vec<i64>) -> write =
    "SELECT FROM ship.trail WHERE mark OPERATOR(pg_catalog.=) ANY ($1) ORDER BY mark, log_id FOR UPDATE");
own_statement!(fn select_facts(id: i64) -> read = "SELECT facts FROM ship.log WHERE id OPERATOR(pg_catalog.=) $1");
