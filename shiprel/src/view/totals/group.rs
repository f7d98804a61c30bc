//! The rows that have one key, as totals.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::accumulator::{Accumulator, Measure};
use super::number::Excess;
use super::spelled::compare_spellings;
use crate::expr::Filter;
use crate::view::SharedRow;
use crate::{Expr, Row, Value};

#[derive(Clone, Debug)]
pub struct Group {
    /// Each way in which its rows spell the key, plainest first, with the count of those rows.
    spellings: Vec<(SharedRow, i64)>,
    accumulators: Vec<Accumulator>,
}

/// How the rows of a table make groups, and the groups make rows.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    /// The cells of `GROUP BY`.
    pub key: Vec<usize>,
    pub measures: Vec<Measure>,
    /// Of the rows that travel.
    pub columns: Vec<Column>,
    /// Over those rows.
    pub having: Filter,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Column {
    Key(usize),
    Measure(usize),
}

impl Group {
    pub fn new(layout: &Layout) -> Self {
        Self { spellings: Vec::with_capacity(1), accumulators: layout.measures.iter().map(Accumulator::new).collect() }
    }

    /// Adds a row of the table, or with a `sign` of -1 takes it away.
    pub fn add_row(&mut self, layout: &Layout, key: &[Value], row: &[Value], sign: i64) {
        self.count(key, sign);
        for (accumulator, measure) in self.accumulators.iter_mut().zip(&layout.measures) {
            if let Some(value) = measure.value(row) {
                accumulator.add(measure, value, sign);
            }
        }
    }

    pub fn add_subtotal(&mut self, layout: &Layout, subtotal: &[Value]) {
        let count = |cell: &Value| if let Value::BigInt(count) = cell { *count } else { 0 };
        let (key, rest) = subtotal.split_at(layout.key.len());
        self.count(key, count(&rest[0]));
        for ((accumulator, measure), pair) in
            self.accumulators.iter_mut().zip(&layout.measures).zip(rest[1..].chunks(2))
        {
            if count(&pair[0]) > 0 {
                accumulator.add(measure, &pair[1], count(&pair[0]));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    pub fn has_lost_extreme(&self) -> bool {
        self.accumulators.iter().any(Accumulator::has_lost_extreme)
    }

    /// As one of its rows spells it. Without `GROUP BY` there is a group even of no rows.
    pub fn key(&self, layout: &Layout) -> Option<SharedRow> {
        self.spellings.first().map(|(key, _)| key.clone()).or_else(|| layout.key.is_empty().then(Arc::default))
    }

    /// What travels for it, unless it is gone or fails `HAVING`.
    pub fn row(&self, layout: &Layout) -> Result<Option<Row>, Excess> {
        let Some(key) = self.key(layout) else { return Ok(None) };
        // Postgres casts a total only if `HAVING` reads it, or has let the group through.
        let mut excess = None;
        let mut value = |(cell, column): (usize, &Column)| match *column {
            Column::Key(at) => key[at].clone(),
            Column::Measure(at) => self.accumulators[at].result(&layout.measures[at]).unwrap_or_else(|cause| {
                let is_tested = layout.having.expr().contains(|part| *part == Expr::Cell(cell));
                excess = excess.take().filter(|(_, was_tested)| *was_tested).or(Some((cause, is_tested)));
                Value::Null
            }),
        };
        let row: Row = layout.columns.iter().enumerate().map(&mut value).collect();
        match (excess, layout.having.matches(&row)) {
            (Some((cause, true)), _) | (Some((cause, _)), true) => Err(cause),
            (_, passes) => Ok(passes.then_some(row)),
        }
    }

    pub fn size_bytes(&self) -> usize {
        let key_bytes = self.spellings.iter().flat_map(|(key, _)| key.iter()).map(Value::size_bytes).sum::<usize>();
        size_of::<Self>() + 2 * key_bytes + self.accumulators.iter().map(Accumulator::size_bytes).sum::<usize>()
    }

    fn count(&mut self, key: &[Value], rows: i64) {
        match self.spellings.binary_search_by(|(known, _)| compare_spellings(known, key)) {
            Ok(at) if self.spellings[at].1 + rows == 0 => drop(self.spellings.remove(at)),
            Ok(at) => self.spellings[at].1 += rows,
            Err(_) if rows == 0 => {}
            Err(at) => self.spellings.insert(at, (Arc::new(key.to_vec()), rows)),
        }
    }
}

impl Layout {
    pub fn key_of(&self, row: &[Value]) -> Row {
        self.key.iter().map(|&cell| row[cell].clone()).collect()
    }

    /// A migration can change a query between its grant and a read. The stream then starts again, with a new grant.
    pub fn fits(&self, subtotal: &[Value]) -> bool {
        subtotal.len() == self.key.len() + 1 + 2 * self.measures.len()
    }

    /// The cells of the table that the totals read.
    pub fn cells(&self) -> BTreeSet<usize> {
        let mut cells = BTreeSet::from_iter(self.key.iter().copied());
        for Measure { input, filter, .. } in &self.measures {
            cells.extend(input.as_ref().map(|(cell, _)| *cell));
            filter.expr().visit(&mut |part| cells.extend(if let Expr::Cell(cell) = part { Some(*cell) } else { None }));
        }
        cells
    }
}
