//! Taking personal values out of facts, and putting them back.

use super::fact::{Fact, Outcome, Part, Seal, ShapeId};
use super::note::{End, Note, Reversal};
use crate::{Row, Value, format};

impl Part {
    pub fn cells(&self) -> &[u16] {
        match self {
            Self::Row(cells) | Self::Before(cells) => cells,
            Self::Arguments => &[],
        }
    }

    /// Takes this part's values out of `fact`. Its cells then read as null, and its write cannot be undone.
    pub fn take(&self, fact: &mut Fact) -> Vec<Value> {
        if let (Self::Arguments, Fact::Note(Note::End(end))) = (self, &mut *fact) {
            let mut bytes = Vec::new();
            format::append(&mut bytes, &std::mem::replace(&mut end.reversal, Reversal::None));
            return vec![Value::Bytes(bytes.into())];
        }
        let take = |cell| self.slot(fact, cell).map_or(Value::Null, |slot| std::mem::replace(slot, Value::Null));
        self.cells().iter().copied().map(take).collect()
    }

    /// The inverse of [`Self::take`].
    pub fn put(&self, fact: &mut Fact, values: Vec<Value>) {
        if let (Fact::Note(Note::End(end)), [Value::Bytes(bytes)]) = (&mut *fact, &values[..]) {
            end.reversal = postcard::from_bytes(bytes).unwrap_or(Reversal::None);
        }
        for (cell, value) in self.cells().iter().zip(values) {
            if let Some(slot) = self.slot(fact, *cell) {
                *slot = value;
            }
        }
    }

    /// Whether the fact has all of this part's cells.
    pub fn is_in(&self, fact: &mut Fact) -> bool {
        self.cells().iter().all(|cell| self.slot(fact, *cell).is_some())
    }

    fn slot<'a>(&self, fact: &'a mut Fact, cell: u16) -> Option<&'a mut Value> {
        match (self, fact) {
            (Self::Row(_), Fact::Insert { row, .. } | Fact::Update { row, .. } | Fact::Delete { row, .. }) => {
                row.get_mut(usize::from(cell))
            }
            (Self::Before(_), Fact::Update { before, .. }) => {
                before.iter_mut().find(|(changed, _)| *changed == cell).map(|(_, value)| value)
            }
            _ => None,
        }
    }
}

/// The values of an insert, an update or a delete.
pub struct Images<'a> {
    pub shape: ShapeId,
    pub row: &'a Row,
    pub before: &'a [(u16, Value)],
}

impl Fact {
    /// The fact under any seals.
    pub fn bare(&self) -> &Self {
        if let Self::Sealed(fact, _) = self { fact } else { self }
    }

    pub fn into_parts(self) -> (Self, Vec<Seal>) {
        if let Self::Sealed(fact, seals) = self { (*fact, seals) } else { (self, Vec::new()) }
    }

    pub fn from_parts(fact: Self, seals: Vec<Seal>) -> Self {
        if seals.is_empty() { fact } else { Self::Sealed(Box::new(fact), seals) }
    }

    pub fn images(&self) -> Option<Images<'_>> {
        match self.bare() {
            Self::Insert { shape, row, .. } | Self::Delete { shape, row, .. } => {
                Some(Images { shape: *shape, row, before: &[] })
            }
            Self::Update { shape, row, before, .. } => Some(Images { shape: *shape, row, before }),
            _ => None,
        }
    }

    /// Drops a receipt's result or message, which only its author's stream had a use for.
    pub fn forget_outcome(&mut self) {
        if let Self::Receipt(receipt) = self {
            match &mut receipt.outcome {
                Some(Outcome::Refused(refusal)) => refusal.message.clear(),
                outcome => *outcome = None,
            }
        }
    }
}

/// For each end of a write in one row of the log: its position, and those of the write's changes if they are all there.
pub fn writes<'a>(facts: impl Iterator<Item = &'a Fact>) -> Vec<(usize, Option<Vec<usize>>)> {
    let (mut writes, mut changes) = (Vec::new(), Vec::new());
    for (position, fact) in facts.enumerate() {
        match fact.bare() {
            Fact::Note(Note::Author(_)) => changes.clear(),
            Fact::Note(Note::End(end)) => {
                let changes = std::mem::take(&mut changes);
                writes.push((position, (changes.len() as u64 >= end.changes).then_some(changes)));
            }
            fact if fact.is_change() || *fact == Fact::Expired => changes.push(position),
            _ => {}
        }
    }
    writes
}

/// Whether this is the end of a write whose arguments are in the clear.
pub fn has_arguments(fact: &Fact) -> bool {
    matches!(fact, Fact::Note(Note::End(End { reversal: Reversal::Compensated { .. }, .. })))
}
