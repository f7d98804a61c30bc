//! Live queries that give totals.

use serde::{Deserialize, Serialize};

use super::{Field, Param, Related, SortTerm, TableName};
use crate::value::Type;
use crate::{Expr, Value};

/// A live query whose strategy is `aggregate`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregate {
    pub name: String,
    pub params: Vec<Param>,
    /// The rows that it counts, as in a [`Query`](super::Query).
    pub table: TableName,
    pub predicate: Expr,
    pub related: Vec<Related>,
    /// What travels for each group. The first `shown` are the result, and the rest are for `having`, `order` and
    /// predictions. Every column of `GROUP BY` is among them, and so is a count of the rows.
    pub totals: Vec<(Field, Total)>,
    pub shown: usize,
    /// Over the names of the totals.
    pub having: Expr,
    /// By those names. Ties, and a query with no order, sort by the columns of `GROUP BY`.
    pub order: Vec<SortTerm>,
    /// It gives its first row or none, and not a list.
    pub is_one: bool,
    /// Each row is the bare value of its one field.
    pub is_scalar: bool,
}

/// One column of a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Total {
    /// A column of `GROUP BY`.
    Group(String),
    /// Of `column`, or else of whole rows, over the rows that meet `filter`. The result goes through `conversions`.
    Of { function: Fold, column: Option<String>, filter: Expr, conversions: Vec<Conversion> },
}

/// Something that is done to the result of an aggregate.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Conversion {
    /// From an integer or a `numeric`, to any type of number.
    Cast(Type),
    /// `round` of a `numeric`, to so many places.
    Round(i32),
    /// This value in place of null.
    Coalesce(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fold {
    Count,
    Sum,
    Avg,
    Min,
    Max,
}
