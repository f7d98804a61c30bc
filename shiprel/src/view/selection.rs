//! The rows of one table that meet a condition, which may turn on the rows of other tables.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Lookups, SharedRow, Undecided};
use crate::expr::Filter;
use crate::log::commit::Change;
use crate::log::fact::ShapeId;
use crate::{Expr, Value};

/// A query's condition and the caller's access, together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selection {
    pub shape: ShapeId,
    pub filter: Filter,
    /// One for each `Expr::Related` of the filter, and no others.
    pub related: Vec<Relation>,
    /// The cells that the filter's Postgres checks read.
    pub checked: Vec<usize>,
}

/// Holds for a row if some row of `rows` has in `theirs` what it has in `ours`, or if none has and it `is_negated`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relation {
    pub ours: usize,
    pub theirs: usize,
    pub is_negated: bool,
    pub rows: Selection,
}

/// A filter's answers for one row: a bit for each way that its relations can turn out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Verdict(u16);

/// For each relation of a selection, what some changes have done under it.
#[derive(Clone, Debug, Default)]
pub struct Dirty(Vec<DirtyRelation>);

#[derive(Clone, Debug, Default)]
struct DirtyRelation {
    /// The values for which the relation may have changed.
    values: BTreeSet<Value>,
    below: Dirty,
}

impl Selection {
    /// Whether the row is among them. It needs every cell of the shape.
    pub fn holds(&self, row: &[Value], lookups: &mut impl Lookups) -> Result<bool, Undecided> {
        let mut why = Undecided::Unknown;
        let decision = self.filter.decide_terms(row, &mut |term| {
            let Expr::Related(at) = term else { return None };
            self.related[*at].holds(row, lookups).map_err(|cause| why = why.min(cause)).ok()
        });
        decision.ok_or(why)
    }

    /// Whether it has a [`verdict`](Self::verdict) for every row.
    pub(super) fn has_verdicts(&self) -> bool {
        self.related.len() <= u16::BITS.ilog2() as usize && !self.has_checks()
    }

    pub(super) fn verdict(&self, row: &[Value]) -> Verdict {
        let holds = |way: &usize| {
            let mut answer = |term: &Expr| if let Expr::Related(at) = term { Some(way >> at & 1 == 1) } else { None };
            self.filter.decide_given(row, &mut answer) == Some(true)
        };
        Verdict((0..1 << self.related.len()).filter(holds).map(|way| 1 << way).sum())
    }

    /// The cells that decide whether a row is among them, in order.
    pub fn cells(&self) -> Vec<usize> {
        let mut cells: BTreeSet<_> = self.related.iter().map(|relation| relation.ours).collect();
        cells.extend(&self.checked);
        self.filter
            .expr()
            .visit(&mut |part| cells.extend(if let Expr::Cell(cell) = part { Some(*cell) } else { None }));
        cells.into_iter().collect()
    }

    /// Whether a Postgres check is anywhere in it. If none is, equal selections have equal rows, whoever asks.
    pub fn has_checks(&self) -> bool {
        self.filter.postgres_checks() || self.related.iter().any(|relation| relation.rows.has_checks())
    }

    /// Its relations, and theirs.
    pub fn relations(&self) -> Vec<&Relation> {
        self.related.iter().flat_map(|relation| [vec![relation], relation.rows.relations()].concat()).collect()
    }

    /// Whether the change may have altered one of its relations, or one of theirs.
    pub fn is_related_to(&self, change: &Change) -> bool {
        self.related.iter().any(|relation| relation.is_altered_by(change) || relation.rows.is_related_to(change))
    }

    pub fn size_bytes(&self) -> usize {
        self.filter.size_bytes() + self.related.iter().map(|relation| relation.rows.size_bytes()).sum::<usize>()
    }

    /// Whether the change may have taken its row in or out, by the row's own cells.
    pub fn is_altered_by(&self, change: &Change) -> bool {
        let decide = |row: &Option<Vec<Value>>| match row {
            Some(row) => self.filter.decide_given(row, &mut |_| None),
            None => Some(false),
        };
        match (decide(&change.old), decide(&change.new)) {
            (Some(before), Some(after)) => before != after,
            _ => change.alters(self.cells().into_iter()),
        }
    }
}

impl Relation {
    fn holds(&self, row: &[Value], lookups: &mut impl Lookups) -> Result<bool, Undecided> {
        let value = &row[self.ours];
        if value.is_null() {
            return Ok(self.is_negated);
        }
        let mut outcome = Ok(self.is_negated);
        for other in lookups.rows(self.rows.shape, self.theirs, value)?.iter() {
            match self.rows.holds(other, lookups) {
                Ok(true) => return Ok(!self.is_negated),
                Ok(false) => {}
                Err(why) => outcome = Err(outcome.err().map_or(why, |other| why.min(other))),
            }
        }
        outcome
    }

    /// Whether the change may have altered it for some value, by the changed row's own cells.
    pub fn is_altered_by(&self, change: &Change) -> bool {
        change.shape == self.rows.shape
            && change.images().any(|row| self.rows.filter.may_match(row))
            && (change.alters([self.theirs].into_iter()) || self.rows.is_altered_by(change))
    }
}

impl Dirty {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|relation| relation.values.is_empty() && relation.below.is_empty())
    }

    /// Takes note of a change to any table.
    pub fn note(&mut self, selection: &Selection, change: &Change) {
        self.0.resize_with(selection.related.len(), DirtyRelation::default);
        for (relation, dirty) in selection.related.iter().zip(&mut self.0) {
            if relation.is_altered_by(change) {
                let rows = change.images().filter(|row| relation.rows.filter.may_match(row));
                dirty.values.extend(rows.map(|row| row[relation.theirs].clone()).filter(|value| !value.is_null()));
            }
            dirty.below.note(&relation.rows, change);
        }
    }

    /// The rows of the selection's table whose relations may have changed, perhaps with repeats.
    pub fn rows(&self, selection: &Selection, lookups: &mut impl Lookups) -> Result<Vec<SharedRow>, Undecided> {
        let (mut rows, mut why) = (Vec::new(), None);
        for (relation, dirty) in selection.related.iter().zip(&self.0) {
            let below = dirty.below.rows(&relation.rows, lookups).unwrap_or_else(|cause| {
                why = why.max(Some(cause));
                Vec::new()
            });
            let below = below.iter().map(|row| &row[relation.theirs]).filter(|value| !value.is_null());
            for value in dirty.values.iter().chain(below) {
                match lookups.rows(selection.shape, relation.ours, value) {
                    Ok(found) => rows.extend(found.iter().filter(|row| selection.filter.may_match(row)).cloned()),
                    Err(cause) => why = why.max(Some(cause)),
                }
            }
        }
        why.map_or(Ok(rows), Err)
    }
}
