//! Where a row stands in a level's order.

use std::cmp::Reverse;

use super::SortCell;
use crate::{Row, Value};

/// Places compare as their rows sort.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place(Vec<Term>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Term {
    NullFirst,
    Ascending(Value),
    Descending(Reverse<Value>),
    NullLast,
}

impl Place {
    pub fn of(row: &[Value], order: &[SortCell]) -> Self {
        Self(order.iter().map(|sort| term(row, sort)).collect())
    }

    /// Whether the row sorts here or earlier.
    pub fn reaches(&self, row: &[Value], order: &[SortCell]) -> bool {
        let mut orderings = order.iter().zip(&self.0).map(|(sort, ours)| term(row, sort).cmp(ours));
        orderings.find(|ordering| ordering.is_ne()).is_none_or(|ordering| ordering.is_lt())
    }

    /// What its row has in the cells of the order.
    pub fn values(&self, order: &[SortCell]) -> Row {
        let value = |(term, sort): (&Term, &SortCell)| match (term, &sort.labels) {
            (Term::NullFirst | Term::NullLast, _) => Value::Null,
            (Term::Ascending(Value::Int(rank)) | Term::Descending(Reverse(Value::Int(rank))), Some(labels)) => {
                labels.get(*rank as usize).map_or(Value::Null, |label| Value::Text(label.into()))
            }
            (Term::Ascending(value) | Term::Descending(Reverse(value)), _) => value.clone(),
        };
        self.0.iter().zip(order).map(value).collect()
    }

    pub fn size_bytes(&self) -> usize {
        let size_bytes = |term: &Term| match term {
            Term::Ascending(value) | Term::Descending(Reverse(value)) => value.size_bytes(),
            Term::NullFirst | Term::NullLast => size_of::<Value>(),
        };
        self.0.iter().map(size_bytes).sum()
    }
}

fn term(row: &[Value], SortCell { cell, descending, nulls_first, labels }: &SortCell) -> Term {
    let value = match (&row[*cell], labels) {
        (Value::Null, _) => return if *nulls_first { Term::NullFirst } else { Term::NullLast },
        (Value::Text(text), Some(labels)) => {
            Value::Int(labels.iter().position(|label| label == text).unwrap_or(labels.len()) as i32)
        }
        (value, _) => value.clone(),
    };
    if *descending { Term::Descending(Reverse(value)) } else { Term::Ascending(value) }
}
