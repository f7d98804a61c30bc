//! An op, and how it is built.

use std::collections::BTreeMap;
use std::rc::Rc;

/// The name of the write that edits a document.
pub const WRITE: &str = "ship:text";

/// The most memory that an op may take, and so a document with its marks.
pub const MAX_WEIGHT: usize = 64 << 20;

/// About what each takes in memory, beside its text.
const PART_BYTES: usize = 128;
const MARKS_BYTES: usize = 640;
const MARK_BYTES: usize = 128;

/// A pass over a document from its start. What it does not reach stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextOp {
    pub(super) parts: Vec<Part>,
    pub(super) weight: usize,
}

/// An op would be over a limit. Small ops can make a large one, since each run that they split repeats its marks.
#[derive(Debug, PartialEq)]
pub struct TooLarge;

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub(super) verb: Verb,
    pub(super) size: usize,
    pub(super) text: String,
    pub(super) marks: Marks,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verb {
    Keep,
    Insert,
    Delete,
}

/// Each is `true` or a string. On text that is kept, null takes one off.
pub(super) type Marks = Rc<BTreeMap<String, serde_json::Value>>;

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

    pub(super) fn weight(&self) -> usize {
        PART_BYTES + self.text.len() + self.marks_weight()
    }

    pub(super) fn marks_weight(&self) -> usize {
        let marks = self.marks.iter().map(|(name, value)| MARK_BYTES + name.len() + value.as_str().map_or(0, str::len));
        if self.marks.is_empty() { 0 } else { MARKS_BYTES + marks.sum::<usize>() }
    }
}

impl TextOp {
    pub fn of(parts: impl IntoIterator<Item = Part>) -> Result<Self, TooLarge> {
        let mut op = Self::default();
        parts.into_iter().try_for_each(|part| op.push(part))?;
        Ok(op.trimmed())
    }

    /// The length of what it makes of a document, if it fits that.
    pub fn length_after(&self, length: usize) -> Option<usize> {
        (self.reach() <= length).then(|| length - self.deleted() + self.inserted())
    }

    /// How far into a document it keeps or deletes.
    pub fn reach(&self) -> usize {
        self.total(Verb::Keep) + self.deleted()
    }

    /// How much it leaves untouched before its first change.
    pub fn start(&self) -> usize {
        self.parts
            .first()
            .filter(|first| first.verb == Verb::Keep && first.marks.is_empty())
            .map_or(0, |first| first.size)
    }

    pub fn inserted(&self) -> usize {
        self.total(Verb::Insert)
    }

    pub fn deleted(&self) -> usize {
        self.total(Verb::Delete)
    }

    /// About the memory that it takes.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The weight that its marks can add to a document, in which each character may be a run of its own.
    pub fn marking_weight(&self) -> usize {
        let kept = self.parts.iter().filter(|part| part.verb == Verb::Keep);
        kept.map(|part| part.size.saturating_mul(part.marks_weight())).fold(0, usize::saturating_add)
    }

    /// All that it inserts, which for a document is its plain text.
    pub fn text(&self) -> String {
        self.parts.iter().map(|part| part.text.as_str()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub(super) fn total(&self, verb: Verb) -> usize {
        self.parts.iter().filter(|part| part.verb == verb).map(|part| part.size).sum()
    }

    /// An op has one spelling: like parts are joined, and an insert comes before a delete at the same place.
    pub(super) fn push(&mut self, part: Part) -> Result<(), TooLarge> {
        if part.size == 0 {
            return Ok(());
        }
        let deleted = self.parts.pop_if(|last| last.verb == Verb::Delete && part.verb == Verb::Insert);
        let like = self.parts.last_mut().filter(|last| last.verb == part.verb && last.marks == part.marks);
        self.weight += if like.is_some() { part.text.len() } else { part.weight() };
        match like {
            _ if self.weight > MAX_WEIGHT => return Err(TooLarge),
            Some(last) => {
                last.size += part.size;
                last.text += &part.text;
            }
            None => self.parts.push(part),
        }
        self.parts.extend(deleted);
        Ok(())
    }

    pub(super) fn trimmed(mut self) -> Self {
        let idle = self.parts.pop_if(|last| last.verb == Verb::Keep && last.marks.is_empty());
        self.weight -= idle.map_or(0, |part| part.weight());
        self
    }
}
