//! When a grant that reads the clock stops being true.
//!
//! A grant binds the clock to the time of its transaction. It expires as the clock reaches the next value that it is
//! compared with in any row that matters. A write that brings such a row with an earlier value is a dependency.

use std::cell::Cell;
use std::collections::BTreeSet;

use pgrx::pg_sys::{self, Oid};
use pgrx::{IntoDatum, PgSqlErrorCode};
use shiprel::access::{Deadline, Dependency};
use shiprel::expr::{Clock, Comparison, Filter};
use shiprel::log::fact::{RelationId, ShapeId};
use shiprel::{Expr, Value};

use super::clock::{self, instant, timestamp};
use super::search::as_array;
use crate::catalog::Catalog;
use crate::catalog::shape::Shape;
use crate::compile::access::lookup::{array_type, in_arrays};
use crate::pg::cache::{Cache, cache};
use crate::pg::error::raise;
use crate::pg::session::as_table_owner;
use crate::pg::statement::Statement;
use crate::request::arguments::Input;

const MINUTE: i64 = 60_000_000;
/// How far ahead a grant looks. That bounds the rows that it reads, and the writes that are its dependencies.
const HORIZON: i64 = 60 * MINUTE;
/// Every change of a zone's offset, and so every local midnight, falls on a multiple of this.
const ZONE_STEP: i64 = 15 * MINUTE;
/// After this many rows that do not matter, a grant expires at the last one's time.
const MAX_ROWS_PASSED: usize = 512;

cache!(static TIMELINES: Cache<(ShapeId, usize, BTreeSet<usize>), Timeline>);

thread_local! {
    /// The start of a transaction, and a time by which it had its snapshot.
    static SNAPSHOT: Cell<(i64, i64)> = const { Cell::new((0, 0)) };
}

/// Call it as soon as the transaction has its snapshot. Returns the earliest time at which that was so.
pub fn note_snapshot() -> i64 {
    if SNAPSHOT.get().0 != clock::now() {
        // SAFETY: it only reads the system's clock.
        SNAPSHOT.set((clock::now(), unsafe { pg_sys::GetCurrentTimestamp() }));
    }
    SNAPSHOT.get().1
}

#[derive(Clone, Default)]
pub struct Expiry {
    /// The earliest so far.
    time: Option<i64>,
    clocks: Vec<Clock>,
    columns: Vec<Column>,
}

/// A column that is compared with an instant, in the rows that meet a guard.
#[derive(Clone, PartialEq)]
struct Column {
    shape: ShapeId,
    cell: usize,
    guard: Filter,
    /// The instant, at the time of the grant.
    first: i64,
}

impl Expiry {
    pub fn reads_clock(&self) -> bool {
        !self.clocks.is_empty()
    }

    /// For the rows of a table that meet `guard`, whoever may read them. The operand is a column or a constant.
    pub fn watch(&mut self, deadline: &Deadline, (relation, shape): (RelationId, &Shape), guard: &Filter) {
        if !self.clocks.contains(&deadline.clock) {
            self.clocks.push(deadline.clock);
        }
        let Value::TimestampTz(first) = clock::value(deadline.clock) else { return self.by(clock::next_midnight()) };
        let next = match &deadline.operand {
            Expr::Const(Value::TimestampTz(next)) if *next >= first => *next,
            Expr::Column(name) if *guard != Filter::NONE => {
                let column = Column { shape: shape.id, cell: shape.cell(name), guard: guard.clone(), first };
                if self.columns.contains(&column) {
                    return;
                }
                let read = cells_of(guard);
                let prepare = || Timeline::new(relation, shape, name, &read);
                let timeline = TIMELINES.with(|all| all.get((shape.id, column.cell, read.clone()), prepare));
                let next = timeline.next(guard, first, first.saturating_add(HORIZON));
                self.columns.push(column);
                next
            }
            _ => return,
        };
        // `>` changes as the clock reaches a value, and `>=` just after.
        self.by(clock::now() + next.saturating_sub(first).clamp(1, HORIZON));
    }

    /// The time, and the writes that would bring it forward. Raises an error if the snapshot may be later than that.
    pub fn finish(self) -> (Option<i64>, Vec<Dependency>) {
        let (now, Some(mut time)) = (clock::now(), self.time) else { return (None, Vec::new()) };
        // A clock that counts days or months jumps where the zone's offset changes, or a month has no such day.
        let is_steady = |&clock: &Clock| match (clock::value(clock), clock::value_at(clock, time - 1)) {
            (Value::TimestampTz(first), Value::TimestampTz(last)) => last.saturating_sub(first) == time - 1 - now,
            (first, last) => first == last,
        };
        if !self.clocks.iter().all(is_steady) {
            time = time.min((now.div_euclid(ZONE_STEP) + 1) * ZONE_STEP);
        }
        if note_snapshot() >= time {
            let message = "access that depends on the clock changed while it was being read".to_owned();
            raise(PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE, message, None);
        }
        (Some(time), self.columns.into_iter().map(|column| column.dependency(time - now)).collect())
    }

    fn by(&mut self, time: i64) {
        self.time = Some(self.time.map_or(time, |known| known.min(time)));
    }
}

impl Column {
    /// The rows whose value the clock reaches within `span`.
    fn dependency(self, span: i64) -> Dependency {
        let bound =
            |how, time| Expr::Compare(Expr::Cell(self.cell).into(), how, Expr::Const(Value::TimestampTz(time)).into());
        let range = [bound(Comparison::Ge, self.first), bound(Comparison::Lt, self.first.saturating_add(span))];
        let guard = Filter::bind(&Expr::And([&range[..], &[self.guard.into()]].concat()), &mut Expr::clone);
        Dependency { shape: self.shape, cells: Some(Vec::from_iter(cells_of(&guard))), guard, yields: None }
    }
}

fn cells_of(filter: &Filter) -> BTreeSet<usize> {
    let mut cells = BTreeSet::new();
    filter.expr().visit(&mut |part| cells.extend(if let Expr::Cell(cell) = part { Some(*cell) } else { None }));
    cells
}

/// Reads a table's rows in the order of one column, past row security.
struct Timeline {
    owner: Oid,
    cell: usize,
    /// Takes the ends of a range.
    all: Statement,
    /// For each cell that an index serves: takes values of that too.
    among: Vec<(usize, Input, Statement)>,
}

impl Timeline {
    /// Its rows have null in all but that column and the cells that are `read`.
    fn new(relation: RelationId, shape: &Shape, column: &str, read: &BTreeSet<usize>) -> (Self, Vec<Oid>) {
        let catalog = Catalog::default();
        let table = catalog.table(relation.0.into());
        let value = |(cell, name): (usize, &String)| match name == column || read.contains(&cell) {
            true => format!("ship_row.{}", table.named(name).sql),
            false => "NULL::pg_catalog.bool".to_owned(),
        };
        let cells: Vec<_> = shape.columns.iter().enumerate().map(value).collect();
        let time = &cells[shape.cell(column)];
        let statement = |condition: &str, array: Option<Oid>| {
            let sql = format!(
                "SELECT {} FROM {} ship_row WHERE {time} OPERATOR(pg_catalog.>=) $1 AND {time} OPERATOR(pg_catalog.<) $2
                   AND {condition} ORDER BY {time} LIMIT {MAX_ROWS_PASSED}",
                cells.join(", "),
                table.sql
            );
            Statement::new(&sql, [pg_sys::TIMESTAMPTZOID; 2].into_iter().chain(array).collect())
        };
        let leading = table.leading_columns();
        let among =
            shape.columns.iter().enumerate().filter(|(_, name)| leading.contains(name)).filter_map(|(cell, name)| {
                let array = array_type(table.named(name))?;
                Some((cell, Input::of_cell(array), statement(&in_arrays(&[table.named(name)], 3), Some(array))))
            });
        let (owner, cell) = (table.owner.0, shape.cell(column));
        (Self { owner, cell, among: among.collect(), all: statement("true", None) }, catalog.relations())
    }

    /// No row that meets `guard` has a value from `first` up to the one that this returns.
    fn next(&self, guard: &Filter, first: i64, end: i64) -> i64 {
        let mut arguments = vec![timestamp(first).into_datum(), timestamp(end).into_datum()];
        let pinned = self.among.iter().filter_map(|(cell, input, statement)| {
            Some((guard.pins(*cell).filter(|pins| !pins.contains(&Value::Null))?, input, statement))
        });
        let statement = pinned.min_by_key(|(pins, ..)| pins.len()).map_or(&self.all, |(pins, input, statement)| {
            arguments.push(as_array(input, &pins));
            statement
        });
        let rows = as_table_owner(self.owner, || statement.read(&arguments));
        let next = rows.iter().find(|row| guard.matches(row)).or(rows.get(MAX_ROWS_PASSED - 1));
        next.map_or(end, |row| instant(&row[self.cell]))
    }
}
