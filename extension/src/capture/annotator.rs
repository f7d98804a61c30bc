//! Adds to a table's changes what undo and history need to find and read them.

use std::num::NonZeroUsize;

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgTupleDesc, name_data_to_str};
use shiprel::Value;
use shiprel::log::fact::Fact;
use shiprel::log::mark::{Mark, RowId, TableId};
use shiprel::log::note::{Cause, Intent};
use shiprel::manifest::TableName;

use super::author::{self, Source};
use crate::catalog::shape::Shape;
use crate::log;
use crate::pg::select::select;

/// For one table or partition.
pub struct Annotator {
    id: TableId,
    name: TableName,
    has_history: bool,
    /// It holds the values of this table's properties, which are part of that table's history.
    properties_of: Option<TableId>,
    /// It holds a document's edits, which follow their row as a trigger's work does.
    is_text_table: bool,
    columns: Vec<String>,
    /// The cells of the primary key, if the table syncs.
    key: Vec<usize>,
    /// The attribute number of each cell.
    numbers: Vec<usize>,
    /// The attributes that are neither captured nor generated.
    unseen: Vec<NonZeroUsize>,
}

impl Annotator {
    /// `positions` tells where each cell of the shape is in `description`.
    pub fn new(relation: Oid, shape: &Shape, description: &PgTupleDesc, positions: &[usize]) -> Self {
        type Found = (TableId, TableName, bool, Option<TableId>, bool, Vec<String>);
        let mut found: Vec<Found> = select!(include_str!("annotator.sql"), relation);
        let (id, name, has_history, properties_of, is_text_table, key) = found.remove(0);
        let is_unseen = |attribute: &pg_sys::FormData_pg_attribute| {
            let is_captured = shape.columns.iter().any(|name| name == name_data_to_str(&attribute.attname));
            !is_captured && !attribute.attisdropped && attribute.attgenerated == 0
        };
        let unseen = description.iter().filter(|attribute| is_unseen(attribute));
        Self {
            id,
            name,
            has_history,
            properties_of,
            is_text_table,
            key: key.iter().filter_map(|name| shape.columns.iter().position(|column| column == name)).collect(),
            columns: shape.columns.clone(),
            numbers: positions.iter().map(|position| position + 1).collect(),
            unseen: unseen.filter_map(|attribute| NonZeroUsize::new(attribute.attnum as usize)).collect(),
        }
    }

    /// Logs the fact that `trigger` fired for.
    ///
    /// # Safety
    /// The trigger must be on this annotator's relation.
    pub unsafe fn record(&self, fact: &Fact, trigger: &pg_sys::TriggerData) {
        let source = author::source().map(|source| if self.is_text_table { Source::Trigger } else { source });
        if source.is_none() && !self.has_history && self.properties_of.is_none() {
            return log::record(fact);
        }
        let intent = source.map(|source| unsafe { self.intent(fact.bare(), &source, trigger) });
        author::record(fact, intent, self.marks(fact.bare()).into_iter().flatten().chain(self.property_mark(fact)));
    }

    /// A value's key begins with that of its row.
    fn property_mark(&self, fact: &Fact) -> Option<Mark> {
        Some(RowId::new(self.properties_of?, [&fact.images()?.row[*self.key.first()?]]).property())
    }

    fn marks(&self, fact: &Fact) -> [Option<Mark>; 2] {
        let id = |row: &[Value]| RowId::new(self.id, self.key.iter().map(|cell| &row[*cell]));
        match fact {
            _ if self.key.is_empty() || self.is_text_table => [None, None],
            // Undo looks only for what happened to a row that was there already.
            Fact::Insert { row, .. } => [self.has_history.then(|| id(row).arrival()), None],
            Fact::Delete { row, .. } => [Some(id(row).change()), None],
            Fact::Update { row, before, .. } => {
                let was = |cell: &usize| before.iter().find(|(changed, _)| usize::from(*changed) == *cell);
                let old = RowId::new(self.id, self.key.iter().map(|cell| was(cell).map_or(&row[*cell], |was| &was.1)));
                [Some(old.change()), self.key.iter().any(|cell| was(cell).is_some()).then(|| id(row).arrival())]
            }
            _ => [None, None],
        }
    }

    unsafe fn intent(&self, fact: &Fact, source: &Source, trigger: &pg_sys::TriggerData) -> Intent {
        // SAFETY: the set is null or valid, and counts attributes from the lowest system one.
        let is_assigned = |number: usize| unsafe {
            pg_sys::bms_is_member(number as i32 - pg_sys::FirstLowInvalidHeapAttributeNumber, trigger.tg_updatedcols)
        };
        // SAFETY: a row trigger's tuple is one of its relation.
        let has_value = |number: &NonZeroUsize| unsafe {
            pgrx::heap_getattr_raw(trigger.tg_trigtuple, *number, (*trigger.tg_relation).rd_att).is_some()
        };
        let (assigned, is_lossy) = match fact {
            Fact::Update { .. } => (
                self.cells(|cell| is_assigned(self.numbers[cell])),
                self.unseen.iter().any(|number| is_assigned(number.get())),
            ),
            Fact::Delete { .. } => (Vec::new(), self.unseen.iter().any(has_value)),
            Fact::Insert { .. } if matches!(source, Source::Function) => {
                (Vec::new(), self.unseen.iter().any(has_value))
            }
            _ => (Vec::new(), false),
        };
        match source {
            Source::Trigger => Intent { cause: Cause::Trigger, ..Intent::default() },
            // A function may have computed each value from the one before.
            Source::Function => Intent { guard: assigned.clone(), set: assigned, is_lossy, ..Intent::default() },
            Source::Statement(purpose) if purpose.table == self.name => {
                let is_inc = |cell: &u16| purpose.inc.contains(&self.columns[usize::from(*cell)]);
                let (inc, set) = assigned.into_iter().partition(is_inc);
                let guard = self.cells(|cell| purpose.guard.contains(&self.columns[cell]));
                Intent { cause: purpose.cause, set, inc, guard, is_timed: purpose.is_timed, is_lossy }
            }
            Source::Statement(_) => Intent { set: assigned, is_lossy, ..Intent::default() },
        }
    }

    fn cells(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<u16> {
        (0..self.columns.len() as u16).filter(|cell| is_wanted((*cell).into())).collect()
    }
}
