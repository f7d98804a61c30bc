//! Sorts the edits of several authors by who made them, however they took turns.

use super::algebra::Walk;
use super::{TextOp, Verb};

/// Who inserted and who deleted each stretch of a text. Authors are numbered in the order in which their shares apply.
pub struct Shares {
    stretches: Vec<(Fate, usize)>,
}

/// Text that was inserted and deleted again has none.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    InsertedBy(usize),
    DeletedBy(usize),
}

impl Shares {
    /// Each op comes with its author, and the first must fit a text of this length.
    pub fn of(length: usize, edits: impl IntoIterator<Item = (usize, TextOp)>) -> Self {
        let start = Self { stretches: vec![(Fate::Kept, length)] };
        edits.into_iter().fold(start, |shares, (author, op)| shares.then(author, &op))
    }

    /// The text with only the shares of the authors up to `last`. All the edits together make `new` of `old`.
    pub fn text_up_to(&self, last: usize, old: &str, new: &str) -> String {
        let (mut old, mut new, mut text) = (old.chars(), new.chars(), String::new());
        for &(fate, size) in &self.stretches {
            let (source, is_there) = match fate {
                Fate::Kept => {
                    old.by_ref().take(size).for_each(drop);
                    (&mut new, true)
                }
                Fate::InsertedBy(author) => (&mut new, author <= last),
                Fate::DeletedBy(author) => (&mut old, author > last),
            };
            text.extend(source.take(size).filter(|_| is_there));
        }
        text
    }

    fn then(self, author: usize, op: &TextOp) -> Self {
        let (mut walk, mut next) = (Walk::new(op), Self { stretches: Vec::new() });
        for (fate, mut left) in self.stretches {
            if let Fate::DeletedBy(_) = fate {
                next.push(fate, left);
                continue;
            }
            while left > 0 {
                next.take_inserts(author, &mut walk);
                let part = walk.take(left.min(walk.size()));
                left -= part.size;
                match (part.verb, fate) {
                    (Verb::Delete, Fate::Kept) => next.push(Fate::DeletedBy(author), part.size),
                    (Verb::Delete, _) => {}
                    _ => next.push(fate, part.size),
                }
            }
        }
        next.take_inserts(author, &mut walk);
        next
    }

    fn take_inserts(&mut self, author: usize, walk: &mut Walk) {
        while walk.verb() == Verb::Insert {
            self.push(Fate::InsertedBy(author), walk.take(walk.size()).size);
        }
    }

    fn push(&mut self, fate: Fate, size: usize) {
        match self.stretches.last_mut() {
            Some((last, joined)) if *last == fate => *joined += size,
            _ => self.stretches.push((fate, size)),
        }
    }
}
