//! The net effect of one transaction.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::fact::{Confirmation, Fact, Outcome, Receipt, ShapeId, Version, row_before};
use crate::expr::Filter;
use crate::{Expr, Row, Value};

/// Every scope is tested on each incomplete change, so a transaction with more than this resets their tables.
const MAX_INCOMPLETE: usize = 16;

/// What a transaction did, as an outsider sees it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Effects {
    /// At most one per row. Every `old` goes before any `new` arrives, since keys can be swapped.
    pub changes: Vec<Change>,
    pub resets: FxHashSet<ShapeId>,
    /// Changes that were logged without these cells, as for a row that is too large. Each is a reset for its readers alone.
    pub incomplete: Vec<(Change, Vec<usize>)>,
    pub redeclared: bool,
    pub receipts: Vec<Receipt>,
    pub barriers: Vec<u128>,
    /// What its writer waits to hear from the synchronous standbys.
    pub awaited: Option<Confirmation>,
    pub size_bytes: usize,
}

impl Effects {
    /// Whether it has nothing but barriers.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && !self.has_resets() && self.receipts.is_empty() && !self.redeclared
    }

    pub fn has_resets(&self) -> bool {
        !self.resets.is_empty() || !self.incomplete.is_empty()
    }

    /// Whether rows that match `filter` may have changed in a way that `changes` does not tell.
    pub fn is_reset(&self, shape: ShapeId, filter: &Filter) -> bool {
        let concerns = |(change, omitted): &(Change, Vec<usize>)| {
            let may_match = |row: &Row| filter.decide(row, &mut |_| None) != Some(false);
            change.shape == shape && (reads_any(filter, omitted) || change.images().any(may_match))
        };
        self.resets.contains(&shape) || self.incomplete.iter().any(concerns)
    }

    /// Every table that it changed.
    pub fn shapes(&self) -> FxHashSet<ShapeId> {
        let changes = self.changes.iter().chain(self.incomplete.iter().map(|(change, _)| change));
        changes.map(|change| change.shape).chain(self.resets.iter().copied()).collect()
    }
}

fn reads_any(filter: &Filter, cells: &[usize]) -> bool {
    Expr::from(filter.clone()).contains(|part| matches!(part, Expr::Cell(cell) if cells.contains(cell)))
}

/// One row, before and after the transaction.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub shape: ShapeId,
    pub old: Option<Row>,
    pub new: Option<Row>,
}

impl Change {
    pub fn images(&self) -> impl Iterator<Item = &Row> {
        self.old.iter().chain(&self.new)
    }

    /// Whether the row came, went, or differs in one of `cells`.
    pub fn alters(&self, mut cells: impl Iterator<Item = usize>) -> bool {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return true };
        cells.any(|cell| !old.get(cell).zip(new.get(cell)).is_some_and(|(old, new)| old.is_identical(new)))
    }
}

/// Collects the facts of a transaction, in any order.
pub struct Collector {
    effects: Effects,
    steps: Vec<Step>,
    limit_bytes: usize,
}

struct Step {
    change: Change,
    replaced: Option<Version>,
    made: Option<Version>,
}

impl Collector {
    /// Past `limit_bytes` of rows, it keeps only which tables were touched, as resets.
    pub fn new(limit_bytes: usize) -> Self {
        Self { effects: Effects::default(), steps: Vec::new(), limit_bytes }
    }

    pub fn add(&mut self, fact: Fact) {
        match fact {
            Fact::Insert { .. } | Fact::Update { .. } | Fact::Delete { .. } => self.step(fact, Vec::new()),
            Fact::Sealed(fact, seals) => {
                self.step(
                    *fact,
                    seals.iter().flat_map(|seal| seal.part.cells()).map(|cell| usize::from(*cell)).collect(),
                );
            }
            Fact::Reset(shape) => drop(self.effects.resets.insert(shape)),
            Fact::Redeclared => self.effects.redeclared = true,
            // Only a client's writes are waited for, and a call of the fanout holds few of those.
            Fact::Receipt(receipt) if receipt.write.is_none() => {}
            Fact::Receipt(receipt) => {
                let result = if let Some(Outcome::Returned(rows)) = &receipt.outcome { rows.len() } else { 0 };
                self.effects.size_bytes += size_of::<Receipt>() + receipt.user.len() + receipt.mutation.len() + result;
                self.effects.receipts.push(receipt);
            }
            Fact::Barrier(number) => self.effects.barriers.push(number),
            Fact::AwaitsStandby(confirmation) => self.effects.awaited = Some(confirmation),
            Fact::Note(_) | Fact::Expired => {}
        }
    }

    fn step(&mut self, fact: Fact, omitted: Vec<usize>) {
        let (shape, old, new) = match fact {
            Fact::Insert { shape, made, row } => (shape, None, Some((made, row))),
            Fact::Delete { shape, replaced, row } => (shape, Some((replaced, row)), None),
            Fact::Update { shape, replaced, made, row, before } => {
                (shape, Some((replaced, row_before(&row, before))), Some((made, row)))
            }
            _ => return,
        };
        if self.effects.resets.contains(&shape) {
            return;
        }
        let ((replaced, old), (made, new)) = (old.unzip(), new.unzip());
        let change = Change { shape, old, new };
        let Effects { size_bytes, incomplete, resets, .. } = &mut self.effects;
        *size_bytes += size_of::<Step>() + change.images().flatten().map(Value::size_bytes).sum::<usize>();
        if omitted.is_empty() {
            self.steps.push(Step { change, replaced, made });
        } else if incomplete.len() < MAX_INCOMPLETE {
            incomplete.push((change, omitted));
        } else {
            resets.insert(shape);
        }
        if *size_bytes > self.limit_bytes {
            resets.extend(std::mem::take(&mut self.steps).iter().map(|step| step.change.shape));
            resets.extend(incomplete.drain(..).map(|(change, _)| change.shape));
            *size_bytes = 0;
        }
    }

    /// Cancels each version that was both made and replaced.
    pub fn finish(mut self) -> Effects {
        self.steps.retain(|step| !self.effects.resets.contains(&step.change.shape));
        let place = |step: &Step, version: Option<Version>| Some((step.change.shape, version?));
        let chains = Chains::new(&self.steps, |step| (place(step, step.replaced), place(step, step.made)));
        for (first, rest) in chains.iter() {
            let last = rest.last().unwrap_or(first);
            let shape = self.steps[first].change.shape;
            let (old, new) = (self.steps[first].change.old.take(), self.steps[last].change.new.take());
            if old.is_some() || new.is_some() {
                self.effects.changes.push(Change { shape, old, new });
            }
        }
        self.effects
    }
}

/// Which step follows which on one row. Triggers fire in another order than rows change, so only
/// the versions tell.
pub(crate) struct Chains {
    next: Vec<Option<usize>>,
    is_first: Vec<bool>,
}

impl Chains {
    /// `versions` gives the one that a step replaced, and the one that it made.
    pub fn new<S, V: Hash + Eq>(steps: &[S], versions: impl Fn(&S) -> (Option<V>, Option<V>)) -> Self {
        let by_replaced: FxHashMap<_, _> =
            steps.iter().enumerate().filter_map(|(index, step)| Some((versions(step).0?, index))).collect();
        let next: Vec<_> = steps.iter().map(|step| by_replaced.get(&versions(step).1?).copied()).collect();
        let mut is_first = vec![true; next.len()];
        next.iter().flatten().for_each(|&later| is_first[later] = false);
        Self { next, is_first }
    }

    /// The position of each row's first step, with those of its others.
    pub fn iter(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = usize>)> {
        let rest = |first: usize| std::iter::successors(self.next[first], |&at| self.next[at]).take(self.next.len());
        (0..self.next.len()).filter(|&index| self.is_first[index]).map(move |first| (first, rest(first)))
    }
}
