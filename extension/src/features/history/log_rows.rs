//! Finds the rows of the log that bear a mark, in a span of time.

use std::ops::{Range, RangeInclusive};

use shiprel::Value;
use shiprel::history::Position;
use shiprel::log::mark::Mark;

use crate::features::log_search::table::LoggedTable;
use crate::pg::statement::own_statement;

/// Microseconds, as in a `timestamptz`.
pub type Times = RangeInclusive<i64>;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    NewestFirst,
    OldestFirst,
}

/// The table's latest resets in these bounds, each with its time. One counts as the last thing in its row of the log.
pub fn resets(logged: &LoggedTable, positions: &Range<Position>, times: &Times, limit: usize) -> Vec<(Position, i64)> {
    let ids = positions.start.log_id()..=positions.end.log_id() - 1;
    let all = logged.reset_marks().flat_map(|mark| places(mark, &ids, times, Order::NewestFirst, limit as i64));
    let mut all: Vec<_> = all.map(|(id, at)| (Position::new(id, u16::MAX), at)).collect();
    all.sort_unstable_by(|left, right| right.cmp(left));
    all.dedup();
    all.truncate(limit);
    all
}

/// Rows of the log, each with its time.
pub fn places(mark: Mark, ids: &RangeInclusive<i64>, times: &Times, order: Order, limit: i64) -> Vec<(i64, i64)> {
    let select = if order == Order::NewestFirst { select_newest } else { select_oldest };
    let place = |row: Vec<Value>| match row[..] {
        [Value::BigInt(id), Value::TimestampTz(at)] => (id, at),
        _ => unreachable!("these are columns of ship.log"),
    };
    let [first, last] = [times.start(), times.end()].map(|micros| Time(*micros));
    select(mark.0, *ids.start(), *ids.end(), first, last, limit).into_iter().map(place).collect()
}

/// pgrx's own type refuses what lies between Postgres's last year and infinity.
struct Time(i64);

impl pgrx::IntoDatum for Time {
    fn into_datum(self) -> Option<pgrx::pg_sys::Datum> {
        Some(self.0.into())
    }

    fn type_oid() -> pgrx::pg_sys::Oid {
        pgrx::pg_sys::TIMESTAMPTZOID
    }
}

/// The comparisons are of rows, which leaves the planner no index but the one that begins with the mark.
macro_rules! places {
    ($order:literal) => {
        concat!(
            "SELECT log_id, at FROM ship.trail,
               LATERAL (SELECT at FROM ship.log WHERE id OPERATOR(pg_catalog.=) log_id OFFSET 0) log
             WHERE (mark, log_id) OPERATOR(pg_catalog.>=) ($1, $2) AND (mark, log_id) OPERATOR(pg_catalog.<=) ($1, $3)
               AND at OPERATOR(pg_catalog.>=) $4 AND at OPERATOR(pg_catalog.<=) $5
             ORDER BY mark ", $order, ", log_id ", $order, " LIMIT $6"
        )
    };
}

own_statement!(fn select_newest(mark: i64, first: i64, last: i64, from: Time, to: Time, limit: i64) -> read = places!("DESC"));

own_statement!(fn select_oldest(mark: i64, first: i64, last: i64, from: Time, to: Time, limit: i64) -> read = places!("ASC"));
