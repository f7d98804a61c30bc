//! One op after another, and one op beside another.

use std::rc::Rc;

use super::{Marks, Part, TextOp, Verb};

/// Where an op stands in Postgres's order, of two that were made on the same document. The earlier one's inserts
/// come first, and the later one's marks win.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Earlier,
    Later,
}

impl TextOp {
    /// The one op that does what this one and then `next` do.
    pub fn then(&self, next: &Self) -> Self {
        let (mut first, mut second, mut both) = (Walk::new(self), Walk::new(next), Self::default());
        while !(first.is_done() && second.is_done()) {
            if second.verb() == Verb::Insert {
                both.push(second.take(second.size()));
            } else if first.verb() == Verb::Delete {
                both.push(first.take(first.size()));
            } else {
                let size = first.size().min(second.size());
                let (made, change) = (first.take(size), second.take(size));
                match (made.verb, change.verb) {
                    (Verb::Insert, Verb::Delete) => {}
                    (_, Verb::Delete) => both.push(change),
                    _ => both.push(Part { marks: marked(&made, &change.marks), ..made }),
                }
            }
        }
        both.trimmed()
    }

    /// The same for any number, in a time that is nearly linear.
    pub fn in_turn(ops: &[Self]) -> Self {
        match ops {
            [] => Self::default(),
            [only] => only.clone(),
            _ => {
                let (first, rest) = ops.split_at(ops.len() / 2);
                Self::in_turn(first).then(&Self::in_turn(rest))
            }
        }
    }

    /// This op, for the document that `other` has already changed.
    pub fn past(&self, other: &Self, order: Order) -> Self {
        let (mut own, mut theirs, mut moved) = (Walk::new(self), Walk::new(other), Self::default());
        while !own.is_done() {
            if theirs.verb() == Verb::Insert && (order == Order::Later || own.verb() != Verb::Insert) {
                moved.push(Part::keep(theirs.take(theirs.size()).size));
            } else if own.verb() == Verb::Insert {
                moved.push(own.take(own.size()));
            } else {
                let size = own.size().min(theirs.size());
                let (mut part, against) = (own.take(size), theirs.take(size));
                if order == Order::Earlier {
                    Rc::make_mut(&mut part.marks).retain(|name, _| !against.marks.contains_key(name));
                }
                if against.verb != Verb::Delete {
                    moved.push(part);
                }
            }
        }
        moved.trimmed()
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
struct Walk<'a> {
    parts: &'a [Part],
    /// How much of the first is taken, in code points and in bytes.
    taken: (usize, usize),
}

impl<'a> Walk<'a> {
    fn new(op: &'a TextOp) -> Self {
        Self { parts: &op.0, taken: (0, 0) }
    }

    fn is_done(&self) -> bool {
        self.parts.is_empty()
    }

    fn verb(&self) -> Verb {
        self.parts.first().map_or(Verb::Keep, |part| part.verb)
    }

    fn size(&self) -> usize {
        self.parts.first().map_or(usize::MAX, |part| part.size - self.taken.0)
    }

    fn take(&mut self, size: usize) -> Part {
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
