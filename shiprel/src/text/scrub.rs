//! Taking out of an earlier op what later ones have deleted. Positions stay, so it merges with other ops as before.

use std::rc::Rc;

use super::algebra::Walk;
use super::{Marks, Part, TextOp, TooLarge, Verb};

/// Stands in for each character that is gone.
const BLANK: &str = " ";

impl TextOp {
    /// What it deletes or marks anew of the document before it, with nothing that it inserts.
    pub fn losses(&self) -> Result<Self, TooLarge> {
        Self::of(self.parts.iter().filter(|part| part.verb != Verb::Insert).cloned())
    }

    /// This op without the text that `losses` deletes after it, and without the values of the marks that it replaces.
    /// Also returns the rest of `losses`, as of the document before this op.
    pub fn scrubbed(&self, losses: &Self) -> Result<(Self, Self), TooLarge> {
        let (mut own, mut later) = (Walk::new(self), Walk::new(losses));
        let (mut scrubbed, mut rest) = (Self::default(), Self::default());
        while !(own.is_done() && later.is_done()) {
            if own.verb() == Verb::Delete {
                let deleted = own.take(own.size());
                rest.push(Part::keep(deleted.size))?;
                scrubbed.push(deleted)?;
                continue;
            }
            let size = own.size().min(later.size());
            let (mut part, loss) = (own.take(size), later.take(size));
            if loss.verb == Verb::Delete {
                part = part.blanked();
            } else if !(loss.marks.is_empty() || part.marks.is_empty()) {
                Rc::make_mut(&mut part.marks)
                    .retain(|name, value| !(value.is_string() && loss.marks.contains_key(name)));
            }
            if part.verb == Verb::Keep {
                rest.push(loss)?;
            }
            scrubbed.push(part)?;
        }
        Ok((scrubbed.trimmed(), rest.trimmed()))
    }

    /// Only where it inserts and deletes, and how much.
    pub fn blanked(&self) -> Result<Self, TooLarge> {
        Self::of(self.parts.iter().map(Part::blanked))
    }

    pub fn unmarked(self) -> Result<Self, TooLarge> {
        Self::of(self.parts.into_iter().map(|part| Part { marks: Marks::default(), ..part }))
    }
}

impl Part {
    fn blanked(&self) -> Self {
        let text = if self.verb == Verb::Insert { BLANK.repeat(self.size) } else { String::new() };
        Self { verb: self.verb, size: self.size, text, marks: Marks::default() }
    }
}
