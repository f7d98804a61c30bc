//! Changes whose effect on a selection turns on other rows.
//!
//! A row leaves a total only if it was in it, and totals keep no rows. So a row's old membership is judged by lookups
//! that have these changes undone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::spelled::Spelled;
use crate::log::commit::Change;
use crate::log::fact::ShapeId;
use crate::view::{Dirty, Lookups, Selection, SharedRow, SharedRows, Undecided};
use crate::{Row, Value};

#[derive(Clone, Debug, Default)]
pub struct Backlog {
    dirty: Dirty,
    /// By table, the [trimmed](Reads::trim) rows that have come and gone.
    net: FxHashMap<ShapeId, Multiset>,
    /// Of the rows that were noted.
    pub size_bytes: usize,
}

/// How many more of each row there are. No count is zero.
pub type Multiset = BTreeMap<Spelled, i64>;

/// What the changes have done to the selection's rows.
#[derive(Default)]
pub struct Difference {
    pub rows: Multiset,
    /// Those of which only Postgres can tell.
    pub undecided: Vec<SharedRow>,
}

/// What some totals read of each table.
#[derive(Debug)]
pub struct Reads {
    pub selection: Arc<Selection>,
    cells: FxHashMap<ShapeId, BTreeSet<usize>>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.net.is_empty()
    }

    pub fn note(&mut self, reads: &Reads, change: &Change) {
        self.dirty.note(&reads.selection, change);
        let net = self.net.entry(change.shape).or_default();
        for (row, sign) in [(&change.old, -1), (&change.new, 1)] {
            if let Some(row) = row.as_ref().filter(|row| may_read(&reads.selection, change.shape, row)) {
                let row = reads.trim(change.shape, row);
                self.size_bytes += row.0.iter().map(Value::size_bytes).sum::<usize>();
                add(net, row, sign);
            }
        }
    }

    /// It asks for all that it can before it says that it is waiting.
    pub fn difference(&self, reads: &Reads, lookups: &mut impl Lookups) -> Result<Difference, Undecided> {
        let selection = &*reads.selection;
        let (mut difference, mut is_waiting) = (Difference::default(), false);
        let dirty = match self.dirty.rows(selection, lookups) {
            Err(Undecided::Unknown) => return Err(Undecided::Unknown),
            Err(Undecided::Waiting) => None,
            Ok(rows) => Some(BTreeSet::from_iter(rows)),
        };
        let mut count = |row: &SharedRow, gain: Result<i64, Undecided>| match gain {
            Ok(0) => {}
            Ok(gain) => add(&mut difference.rows, reads.trim(selection.shape, row), gain),
            Err(Undecided::Waiting) => is_waiting = true,
            Err(Undecided::Unknown) => difference.undecided.push(row.clone()),
        };
        // First the table's own rows change, while the related rows stay as they were. Then those change.
        let mut before = Rewound { backlog: self, reads, lookups, indexes: FxHashMap::default() };
        for (Spelled(row), gain) in self.net.get(&selection.shape).into_iter().flatten() {
            count(row, selection.holds(row, &mut before).map(|held| i64::from(held) * gain));
        }
        for row in dirty.iter().flatten() {
            let (held, holds) = (selection.holds(row, &mut before), selection.holds(row, before.lookups));
            count(row, holds.and_then(|holds| Ok(i64::from(holds) - i64::from(held?))));
        }
        if is_waiting || dirty.is_none() { Err(Undecided::Waiting) } else { Ok(difference) }
    }
}

impl Reads {
    /// `totalled` are cells of the selection's own table.
    pub fn new(selection: Arc<Selection>, mut totalled: BTreeSet<usize>) -> Self {
        totalled.extend(selection.cells());
        let mut cells = FxHashMap::from_iter([(selection.shape, totalled)]);
        for relation in selection.relations() {
            let read = relation.rows.cells().into_iter().chain([relation.theirs]);
            cells.entry(relation.rows.shape).or_default().extend(read);
        }
        Self { selection, cells }
    }

    pub fn is_altered_by(&self, change: &Change) -> bool {
        self.cells.get(&change.shape).is_some_and(|cells| change.alters(cells.iter().copied()))
            && change.images().any(|row| may_read(&self.selection, change.shape, row))
    }

    /// The row with null in each cell that is not read, so that it is the same after a change that was not noted.
    fn trim(&self, shape: ShapeId, row: &[Value]) -> Spelled {
        let cells = &self.cells[&shape];
        let mut trimmed: Row = vec![Value::Null; cells.last().map_or(0, |last| last + 1)];
        cells.iter().for_each(|&cell| trimmed[cell].clone_from(&row[cell]));
        Spelled(Arc::new(trimmed))
    }
}

fn may_read(selection: &Selection, shape: ShapeId, row: &[Value]) -> bool {
    (selection.shape == shape && selection.filter.may_match(row))
        || selection.related.iter().any(|relation| may_read(&relation.rows, shape, row))
}

fn add(rows: &mut Multiset, row: Spelled, gain: i64) {
    match rows.remove(&row).unwrap_or(0) + gain {
        0 => {}
        count => drop(rows.insert(row, count)),
    }
}

/// Finds rows as they were before a backlog's changes.
struct Rewound<'a, L> {
    backlog: &'a Backlog,
    reads: &'a Reads,
    lookups: &'a mut L,
    /// The backlog's rows of a shape, by their value in a cell.
    indexes: FxHashMap<(ShapeId, usize), BTreeMap<Value, Multiset>>,
}

impl<L: Lookups> Lookups for Rewound<'_, L> {
    fn rows(&mut self, shape: ShapeId, cell: usize, value: &Value) -> Result<SharedRows, Undecided> {
        let now = self.lookups.rows(shape, cell, value)?;
        let index = self.indexes.entry((shape, cell)).or_insert_with(|| {
            let mut index = BTreeMap::<_, Multiset>::new();
            for (row, gain) in self.backlog.net.get(&shape).into_iter().flatten() {
                index.entry(row.0[cell].clone()).or_default().insert(row.clone(), -gain);
            }
            index
        });
        let Some(mut rows) = index.get(value).cloned() else { return Ok(now) };
        now.iter().for_each(|row| add(&mut rows, self.reads.trim(shape, row), 1));
        Ok(rows.into_iter().filter(|(_, count)| *count > 0).map(|(row, _)| row.0).collect())
    }
}
