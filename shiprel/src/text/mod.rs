//! Operational transformation of text with marks. `client/runtime/collab/op.ts` answers the same vectors.
//!
//! Lengths count code points, so no op can split a character. A document is the op that inserts it.

mod algebra;
mod json;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use self::algebra::Order;

/// The name of the write that edits a document.
pub const WRITE: &str = "ship:text";

/// A pass over a document from its start. What it does not reach stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextOp(Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    verb: Verb,
    size: usize,
    text: String,
    marks: Marks,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verb {
    Keep,
    Insert,
    Delete,
}

/// Each is `true` or a string. On text that is kept, null takes one off.
type Marks = Rc<BTreeMap<String, serde_json::Value>>;

impl Part {
    pub fn keep(size: usize) -> Self {
        Self { verb: Verb::Keep, size, text: String::new(), marks: Marks::default() }
    }

    pub fn delete(size: usize) -> Self {
        Self { verb: Verb::Delete, ..Self::keep(size) }
    }

    pub fn insert(text: &str) -> Self {
        Self { verb: Verb::Insert, size: text.chars().count(), text: text.to_owned(), marks: Marks::default() }
    }
}

impl TextOp {
    /// The length of what it makes of a document, if it fits that.
    pub fn length_after(&self, length: usize) -> Option<usize> {
        let total = |verb| self.0.iter().filter(|part| part.verb == verb).map(|part| part.size).sum::<usize>();
        (total(Verb::Keep) + total(Verb::Delete) <= length).then(|| length - total(Verb::Delete) + total(Verb::Insert))
    }

    /// All that it inserts, which for a document is its plain text.
    pub fn text(&self) -> String {
        self.0.iter().map(|part| part.text.as_str()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An op has one spelling: like parts are joined, and an insert comes before a delete at the same place.
    fn push(&mut self, part: Part) {
        if part.size == 0 {
            return;
        }
        let deleted = self.0.pop_if(|last| last.verb == Verb::Delete && part.verb == Verb::Insert);
        match self.0.last_mut() {
            Some(last) if last.verb == part.verb && last.marks == part.marks => {
                last.size += part.size;
                last.text += &part.text;
            }
            _ => self.0.push(part),
        }
        self.0.extend(deleted);
    }

    fn trimmed(mut self) -> Self {
        self.0.pop_if(|last| last.verb == Verb::Keep && last.marks.is_empty());
        self
    }
}

impl FromIterator<Part> for TextOp {
    fn from_iter<Parts: IntoIterator<Item = Part>>(parts: Parts) -> Self {
        let mut op = Self::default();
        parts.into_iter().for_each(|part| op.push(part));
        op.trimmed()
    }
}
