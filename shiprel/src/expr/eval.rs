//! Evaluates bound expressions over a row.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::{Comparison, Function};
use crate::{Expr, Value};

impl Expr {
    /// The value over `row`. An input that was never bound reads as null, which matches nothing.
    #[inline]
    pub fn eval<'a>(&'a self, row: &'a [Value]) -> Cow<'a, Value> {
        self.operand(row).map_or_else(|| Cow::Owned(self.compute(row)), Cow::Borrowed)
    }

    /// True, false or unknown. A fanout spends most of its time here, so the common terms make no value.
    pub fn truth(&self, row: &[Value]) -> Option<bool> {
        match self {
            Self::Compare(left, how, right) => match (left.operand(row), right.operand(row)) {
                (Some(left), Some(right)) => compare(left, *how, right),
                _ => compare(&left.eval(row), *how, &right.eval(row)),
            },
            Self::OneOf(needle, values) => match needle.operand(row) {
                Some(needle) => one_of(needle, values),
                None => one_of(&needle.eval(row), values),
            },
            Self::AnyOf(needle, array) => any_of(&needle.eval(row), &array.eval(row)),
            Self::IsNull(inner) => Some(inner.eval(row).is_null()),
            Self::Not(inner) => inner.truth(row).map(|answer| !answer),
            Self::And(terms) => settle(false, terms.iter().map(|term| term.truth(row))),
            Self::Or(terms) => settle(true, terms.iter().map(|term| term.truth(row))),
            Self::Distinct(arrays) => Some(are_distinct(arrays, row)),
            _ if let Some(Value::Bool(answer)) = self.operand(row) => Some(*answer),
            _ => None,
        }
    }

    #[inline]
    fn operand<'a>(&'a self, row: &'a [Value]) -> Option<&'a Value> {
        match self {
            Self::Const(value) => Some(value),
            Self::Cell(index) => Some(row.get(*index).unwrap_or(&Value::Null)),
            _ => None,
        }
    }

    fn compute(&self, row: &[Value]) -> Value {
        match self {
            Self::Array(items) => Value::Array(items.iter().map(|item| item.eval(row).into_owned()).collect()),
            Self::Rank(inner, labels) => rank(&inner.eval(row), labels),
            Self::Apply(function, inner) => apply(*function, &inner.eval(row)),
            _ => self.truth(row).map_or(Value::Null, Value::Bool),
        }
    }
}

#[cold]
fn are_distinct(arrays: &[Expr], row: &[Value]) -> bool {
    let (arrays, mut seen) = (Vec::from_iter(arrays.iter().map(|array| array.eval(row))), FxHashSet::default());
    unnest(arrays.iter().map(|array| &**array)).into_iter().all(|items| seen.insert(items))
}

/// The elements of `arrays` side by side, as `unnest` gives them.
pub fn unnest<'a>(arrays: impl Iterator<Item = &'a Value>) -> Vec<Vec<&'a Value>> {
    fn elements(value: &Value) -> Vec<&Value> {
        if let Value::Array(items) = value { items.iter().flat_map(elements).collect() } else { vec![value] }
    }
    let columns: Vec<_> = arrays.map(|array| if array.is_null() { Vec::new() } else { elements(array) }).collect();
    let length = columns.iter().map(Vec::len).max().unwrap_or(0);
    let row = |index: usize| columns.iter().map(|column| column.get(index).copied().unwrap_or(&Value::Null)).collect();
    (0..length).map(row).collect()
}

fn apply(function: Function, value: &Value) -> Value {
    let Value::Text(text) = value else { return Value::Null };
    match function {
        Function::Length => Value::Int(text.chars().count() as i32),
        Function::Trim => Value::Text(text.trim_matches(' ').into()),
    }
}

#[inline]
fn compare(left: &Value, how: Comparison, right: &Value) -> Option<bool> {
    if left.is_null() || right.is_null() {
        return None;
    }
    let order = left.cmp(right);
    Some(match how {
        Comparison::Eq => order.is_eq(),
        Comparison::Ne => order.is_ne(),
        Comparison::Lt => order.is_lt(),
        Comparison::Le => order.is_le(),
        Comparison::Gt => order.is_gt(),
        Comparison::Ge => order.is_ge(),
    })
}

fn any_of(needle: &Value, array: &Value) -> Option<bool> {
    match array {
        Value::Array(items) => settle(true, items.iter().map(|item| any_of(needle, item))),
        item => compare(needle, Comparison::Eq, item),
    }
}

fn one_of(needle: &Value, sorted: &[Value]) -> Option<bool> {
    let last = match sorted.last() {
        Some(last) => last,
        None => return Some(false),
    };
    if needle.is_null() {
        None
    } else if sorted.binary_search(needle).is_ok() {
        Some(true)
    } else {
        (!last.is_null()).then_some(false)
    }
}

/// Folds `OR` (settled by one true) or `AND` (settled by one false).
pub(crate) fn settle(decisive: bool, answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!decisive);
    for answer in answers {
        match answer {
            Some(answer) if answer == decisive => return Some(decisive),
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

fn rank(value: &Value, labels: &[String]) -> Value {
    let Value::Text(text) = value else { return Value::Null };
    let position = labels.iter().position(|label| label == text.as_str());
    position.map_or(Value::Null, |position| Value::BigInt(position as i64))
}
