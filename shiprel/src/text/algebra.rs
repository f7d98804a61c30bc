//! One op after another, and one op beside another.

use std::rc::Rc;

use super::{Marks, Part, TextOp, TooLarge, Verb};

/// Where an op stands in Postgres's order, of two that were made on the same document. The earlier one's inserts
/// come first, unless the later one [continues a run](super::Typing). The later one's marks win.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Earlier,
    Later,
}

impl TextOp {
    /// The one op that does what this one and then `next` do.
    pub fn then(&self, next: &Self) -> Result<Self, TooLarge> {
        let (mut first, mut second, mut both) = (Walk::new(self), Walk::new(next), Self::default());
        while !(first.is_done() && second.is_done()) {
            if second.verb() == Verb::Insert {
                both.push(second.take(second.size()))?;
            } else if first.verb() == Verb::Delete {
                both.push(first.take(first.size()))?;
            } else {
                let size = first.size().min(second.size());
                let (made, change) = (first.take(size), second.take(size));
                match (made.verb, change.verb) {
                    (Verb::Insert, Verb::Delete) => {}
                    (_, Verb::Delete) => both.push(change)?,
                    _ => both.push(Part { marks: marked(&made, &change.marks), ..made })?,
                }
            }
        }
        Ok(both.trimmed())
    }

    /// The same for any number, in a time that is nearly linear. What it holds at once weighs at most three ops' limit.
    pub fn in_turn(ops: impl IntoIterator<Item = Self>) -> Result<Self, TooLarge> {
        let mut stack: Vec<Self> = Vec::new();
        for mut op in ops {
            while let Some(earlier) = stack.pop_if(|earlier| earlier.weight <= 2 * op.weight) {
                op = earlier.then(&op)?;
            }
            stack.extend((!op.is_empty()).then_some(op));
        }
        let last = stack.pop().unwrap_or_default();
        stack.into_iter().rev().try_fold(last, |later, earlier| earlier.then(&later))
    }

    /// A document as ops that each append up to `size` characters to it. There is at least one.
    pub fn pieces(&self, size: usize) -> Result<Vec<Self>, TooLarge> {
        const PIECE_WEIGHT: usize = 64 << 10;
        let (mut walk, mut pieces, mut length) = (Walk::new(self), Vec::new(), 0);
        while pieces.is_empty() || !walk.is_done() {
            let (mut piece, end) = (Self::default(), length + size);
            piece.push(Part::keep(length))?;
            while !walk.is_done() && length < end && piece.weight < PIECE_WEIGHT {
                let part = walk.take(walk.size().min(end - length));
                length += part.size;
                piece.push(part)?;
            }
            pieces.push(piece);
        }
        // Each piece repeats the marks of a run that it cuts.
        (pieces.iter().map(Self::weight).sum::<usize>() <= super::MAX_WEIGHT).then_some(pieces).ok_or(TooLarge)
    }

    /// This op, for the document that `other` has already changed.
    pub fn past(&self, other: &Self, order: Order) -> Result<Self, TooLarge> {
        self.past_runs(other, order, &Self::default())
    }

    /// Right after a character that `typed` deletes, the later op's insert comes first.
    pub(super) fn past_runs(&self, other: &Self, order: Order, typed: &Self) -> Result<Self, TooLarge> {
        let (mut own, mut theirs, mut moved) = (Walk::new(self), Walk::new(other), Self::default());
        let (mut runs, mut is_in_run) = (Walk::new(typed), false);
        while !own.is_done() {
            if theirs.verb() == Verb::Insert && (own.verb() != Verb::Insert || (order == Order::Later) != is_in_run) {
                moved.push(Part::keep(theirs.take(theirs.size()).size))?;
            } else if own.verb() == Verb::Insert {
                moved.push(own.take(own.size()))?;
            } else {
                let size = own.size().min(theirs.size());
                let (mut part, against) = (own.take(size), theirs.take(size));
                is_in_run = runs.skip(size) == Verb::Delete;
                if order == Order::Earlier {
                    Rc::make_mut(&mut part.marks).retain(|name, _| !against.marks.contains_key(name));
                }
                if against.verb != Verb::Delete {
                    moved.push(part)?;
                }
            }
        }
        Ok(moved.trimmed())
    }
}

fn marked(part: &Part, change: &Marks) -> Marks {
    let mut marks = part.marks.clone();
    if !change.is_empty() {
        let all = Rc::make_mut(&mut marks);
        all.extend(change.iter().map(|(name, value)| (name.clone(), value.clone())));
        all.retain(|_, value| part.verb == Verb::Keep || !value.is_null());
    }
    marks
}

/// Takes an op apart. Past its end, it keeps everything.
pub(super) struct Walk<'a> {
    parts: &'a [Part],
    /// How much of the first is taken, in code points and in bytes.
    taken: (usize, usize),
}

impl<'a> Walk<'a> {
    pub fn new(op: &'a TextOp) -> Self {
        Self { parts: &op.parts, taken: (0, 0) }
    }

    pub fn is_done(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn verb(&self) -> Verb {
        self.parts.first().map_or(Verb::Keep, |part| part.verb)
    }

    pub fn size(&self) -> usize {
        self.parts.first().map_or(usize::MAX, |part| part.size - self.taken.0)
    }

    /// Goes on across parts, and gives the verb of the last that it passed.
    fn skip(&mut self, mut size: usize) -> Verb {
        while size > self.size() {
            size -= self.take(self.size()).size;
        }
        self.take(size).verb
    }

    pub fn take(&mut self, size: usize) -> Part {
        let Some(part) = self.parts.first() else { return Part::keep(size) };
        let rest = &part.text[self.taken.1..];
        let text = if size == self.size() {
            (self.parts, self.taken) = (&self.parts[1..], (0, 0));
            rest
        } else {
            let bytes = rest.char_indices().nth(size).map_or(0, |(at, _)| at);
            self.taken = (self.taken.0 + size, self.taken.1 + bytes);
            &rest[..bytes]
        };
        Part { verb: part.verb, size, text: text.to_owned(), marks: part.marks.clone() }
    }
}
