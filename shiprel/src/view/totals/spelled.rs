//! Rows that tell `1.0` from `1.00`, and `0` from `-0`.

use std::cmp::Ordering;

use crate::Value;
use crate::view::SharedRow;

/// Tells apart the ways in which one value can be written. The plainest is the least.
pub fn spelling(value: &Value) -> usize {
    match value {
        Value::Numeric(text) => text.len(),
        Value::Real(value) => usize::from(*value == 0.0 && value.is_sign_negative()),
        Value::Float(value) => usize::from(*value == 0.0 && value.is_sign_negative()),
        _ => 0,
    }
}

/// Compares two equal rows by their spelling.
pub fn compare_spellings(left: &[Value], right: &[Value]) -> Ordering {
    left.iter().map(spelling).cmp(right.iter().map(spelling))
}

#[derive(Clone, Debug)]
pub struct Spelled(pub SharedRow);

impl Ord for Spelled {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0).then_with(|| compare_spellings(&self.0, &other.0))
    }
}

impl PartialOrd for Spelled {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Spelled {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Spelled {}
