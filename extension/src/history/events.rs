//! A row's revisions in the log, back through its changes of key to its insert.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

use shiprel::Value;
use shiprel::history::{Image, Position, Revision};
use shiprel::log::mark::{Mark, RowId};
use shiprel::log::note::{Author, Turn};

use super::lens::Lens;
use crate::pg::statement::own_statement;
use crate::trail::search;

/// How many rows of the log are listed at a time.
const BATCH: i64 = 64;

/// Microseconds, as in a `timestamptz`.
pub type Times = RangeInclusive<i64>;

#[derive(Clone)]
pub struct Event {
    pub position: Position,
    pub at: i64,
    pub author: Author,
    pub revision: Revision,
}

/// The time for which a row had one key.
#[derive(Clone)]
pub struct Span {
    pub row: RowId,
    /// Its insert or its change of key, if the log has that.
    pub arrival: Option<Event>,
    /// Where the span after it begins.
    until: Position,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    NewestFirst,
    OldestFirst,
}

/// Newest first. A reader whom row security binds gets none of another row that once had this key.
pub fn spans<'a>(lens: &'a Lens) -> impl Iterator<Item = Span> + 'a {
    let span = move |row: RowId, arrived_before: Position, until| {
        let arrives = |revision: &Revision| {
            id(&revision.after).as_ref() == Some(&row) && id(&revision.before) != id(&revision.after)
        };
        let arrival =
            find(lens, row.arrival(), Position::MIN..arrived_before, lens.times(), Order::NewestFirst, arrives).next();
        Span { row, arrival, until }
    };
    let first = lens.row.clone().map(|row| span(row, Position::MAX, Position::MAX));
    std::iter::successors(first, move |later| {
        let Event { position, author, revision, .. } = later.arrival.as_ref()?;
        if let Some(before) = &revision.before {
            return Some(span(before.id(), *position, *position));
        }
        // One changeset can delete a row and insert another.
        let earlier = span(later.row.clone(), *position, Position(position.0 + 1));
        let last = earlier.changes(lens, Position::MAX, lens.times(), Order::NewestFirst).next();
        let last = last.as_ref().or(earlier.arrival.as_ref())?;
        let is_taken_back = last.revision.after.is_none() && is_turn_of(author, &last.author);
        (!lens.is_bound || is_taken_back).then_some(earlier)
    })
}

impl Span {
    /// Its updates and its delete, without its arrival.
    pub fn changes<'a>(
        &'a self,
        lens: &'a Lens,
        before: Position,
        times: Times,
        order: Order,
    ) -> impl Iterator<Item = Event> + 'a {
        let first = self.arrival.as_ref().map_or(Position::MIN, |arrival| Position(arrival.position.0 + 1));
        let is_ours = |revision: &Revision| id(&revision.before).as_ref() == Some(&self.row);
        find(lens, self.row.change(), first..self.until.min(before), times, order, is_ours)
    }
}

/// The table's latest resets in these bounds, each with its time. One counts as the last thing in its row of the log.
pub fn resets(lens: &Lens, positions: &Range<Position>, times: &Times, limit: usize) -> Vec<(Position, i64)> {
    let ids = positions.start.log_id()..=positions.end.log_id() - 1;
    let all = lens.traced.reset_marks().flat_map(|mark| places(mark, &ids, times, Order::NewestFirst, limit as i64));
    let mut all: Vec<_> = all.map(|(id, at)| (Position::new(id, u16::MAX), at)).collect();
    all.sort_unstable_by(|left, right| right.cmp(left));
    all.dedup();
    all.truncate(limit);
    all
}

fn find<'a>(
    lens: &'a Lens,
    mark: Mark,
    positions: Range<Position>,
    times: Times,
    order: Order,
    is_wanted: impl Fn(&Revision) -> bool + 'a,
) -> impl Iterator<Item = Event> + 'a {
    let (mut ids, mut listed) = (positions.start.log_id()..=positions.end.log_id(), VecDeque::new());
    let next_place = move || {
        if listed.is_empty() && !ids.is_empty() {
            listed = places(mark, &ids, &times, order, BATCH).into();
            ids = match (listed.get(BATCH as usize - 1), order) {
                (Some((last, _)), Order::NewestFirst) => *ids.start()..=last - 1,
                (Some((last, _)), Order::OldestFirst) => last + 1..=*ids.end(),
                (None, _) => i64::MAX..=*ids.start(),
            };
        }
        listed.pop_front()
    };
    std::iter::from_fn(next_place).flat_map(move |(id, at)| {
        let (changesets, _) = search::changesets(id, |shape| lens.traced.layouts.get(&shape).cloned());
        let mut events = Vec::new();
        for changeset in changesets.into_iter().filter(|changeset| positions.contains(&changeset.position)) {
            let event =
                |revision| Event { position: changeset.position, at, author: changeset.author.clone(), revision };
            events.extend(changeset.revisions.into_iter().filter(&is_wanted).map(event));
        }
        if order == Order::NewestFirst {
            events.reverse();
        }
        events
    })
}

/// Rows of the log, each with its time.
fn places(mark: Mark, ids: &RangeInclusive<i64>, times: &Times, order: Order, limit: i64) -> Vec<(i64, i64)> {
    let select = if order == Order::NewestFirst { select_newest } else { select_oldest };
    let place = |row: Vec<Value>| match row[..] {
        [Value::BigInt(id), Value::TimestampTz(at)] => (id, at),
        _ => unreachable!("these are columns of ship.log"),
    };
    let [first, last] = [times.start(), times.end()].map(|micros| Time(*micros));
    select(mark.0, *ids.start(), *ids.end(), first, last, limit).into_iter().map(place).collect()
}

fn id(image: &Option<Image>) -> Option<RowId> {
    image.as_ref().map(Image::id)
}

/// Whether `later` undid or redid the write of `earlier`.
fn is_turn_of(later: &Author, earlier: &Author) -> bool {
    let writes = later.write.as_ref().zip(earlier.write.as_ref());
    later.person == earlier.person
        && writes.is_some_and(|(later, earlier)| later.turn != Turn::First && later.id == earlier.id)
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
