//! The inverse of an update, and its rebase.

use super::Contest;
use crate::Value;
use crate::history::{Columns, Image};

/// An update of one row. A column in `inc` moves by the difference between the two images.
#[derive(Clone, Debug)]
pub struct Edit {
    pub from: Image,
    pub to: Image,
    pub set: Columns,
    pub inc: Columns,
}

impl Edit {
    pub(super) fn new(from: Image, to: Image, mut set: Columns, mut inc: Columns) -> Option<Self> {
        // No difference can be taken from null or from an infinity.
        let is_amount = |column: &String| [&from, &to].iter().all(|image| image.get(column).is_some_and(is_finite));
        set.extend(inc.extract_if(.., |column| !is_amount(column)));
        for columns in [&mut set, &mut inc] {
            columns.retain(|column| !to.table().filled.contains(column) && to.get(column).is_some());
        }
        Some(Self { from, to, set, inc }).filter(|edit| !edit.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.inc.is_empty()
    }

    /// The edit as it applies to the `current` row. With a `contest`, as in an undo, it sets only the
    /// fields that nobody has set since.
    pub fn rebase(&self, current: &Image, contest: Option<&Contest>) -> Self {
        let is_free = |column: &String| {
            contest.is_none_or(|contest| current.agrees(&self.from, column) && !contest.fields.contains(column))
        };
        let has = |column: &&String| current.get(column).is_some();
        let set: Columns = self.set.iter().filter(has).filter(|column| is_free(column)).cloned().collect();
        let inc: Columns = self.inc.iter().filter(has).cloned().collect();
        let (mut from, mut to) = (current.clone(), current.clone());
        for (image, source, columns) in [(&mut to, &self.to, &set | &inc), (&mut from, &self.from, inc.clone())] {
            for column in columns {
                image.set(&column, source.get(&column).cloned().unwrap_or(Value::Null));
            }
        }
        Self { from, to, set, inc }
    }
}

fn is_finite(value: &Value) -> bool {
    match value {
        Value::Real(number) => number.is_finite(),
        Value::Float(number) => number.is_finite(),
        Value::Numeric(text) => text.ends_with(|last: char| last.is_ascii_digit()),
        other => !other.is_null(),
    }
}
