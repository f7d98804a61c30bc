//! Reads.

use serde::{Deserialize, Serialize};

use super::{Param, Returns, TableName};
use crate::Expr;
use crate::value::Type;

/// How a live query is kept current. The cheapest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    Rows,
    Window,
    Aggregate,
    Refresh,
}

impl Strategy {
    pub const ALL: [Self; 4] = [Self::Rows, Self::Window, Self::Aggregate, Self::Refresh];

    /// As `ship.live` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rows => "rows",
            Self::Window => "window",
            Self::Aggregate => "aggregate",
            Self::Refresh => "refresh",
        }
    }
}

/// A live query whose strategy is `rows` or `window`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub name: String,
    pub params: Vec<Param>,
    pub table: TableName,
    pub predicate: Expr,
    /// What each `Expr::Related` of the predicate stands for.
    pub related: Vec<Related>,
    /// Ties, and a query with no order, sort by the key.
    pub order: Vec<SortTerm>,
    /// It gives the first matching row or none, and not a list.
    pub is_one: bool,
    /// Every step of every `include` path, each after the one that it continues.
    pub includes: Vec<Include>,
    /// A `Const` or a `Param`. Null means no limit.
    pub limit: Option<Expr>,
    /// Present if it gives some columns, and not whole rows.
    pub projection: Option<Projection>,
}

impl Query {
    pub fn strategy(&self) -> Strategy {
        let has_limit = self.limit.is_some() || self.includes.iter().any(|step| step.limit.is_some());
        if has_limit { Strategy::Window } else { Strategy::Rows }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Projection {
    /// Each field of the result, with the table's column that it shows.
    pub fields: Vec<(String, String)>,
    /// Each row is the bare value of its one field.
    pub is_scalar: bool,
    /// The columns that travel, in the table's order: those, and all that the key, the predicate, the order and the
    /// includes read.
    pub sent: Vec<String>,
}

/// `EXISTS`, `IN` or a join that only filters: some row of another table has the row's value, and meets a condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Related {
    /// The row's column, and the column of `table` that must equal it.
    pub on: (String, String),
    /// It holds if there is no such row.
    pub is_negated: bool,
    pub table: TableName,
    pub predicate: Expr,
    pub related: Vec<Related>,
}

/// A live query whose strategy is `refresh`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refreshed {
    pub name: String,
    pub params: Vec<Param>,
    pub fields: Vec<Field>,
    /// Present if its rows are those of a synced table. The fields are then that table's columns.
    pub table: Option<TableName>,
    /// Those rows are as the table stores them, and the user may read them.
    pub has_stored_rows: bool,
    /// What it would be, if only the collation of its order keeps it from being `rows` or `window`.
    pub collated: Option<Query>,
    /// It gives its first row or none, and not a list.
    pub is_one: bool,
    /// Each row is the bare value of its one field.
    pub is_scalar: bool,
    pub includes: Vec<Include>,
    /// The parameter that is its outermost `LIMIT`, and that nothing else reads.
    pub limit: Option<usize>,
}

/// One column of a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
}

/// The rows that one foreign key ties to the query's rows, or to those of an earlier step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Include {
    /// Names it in a stream's request: the steps so far, joined by dots.
    pub path: String,
    /// The last step alone: the key's column if it is followed forward, or else the other table.
    pub name: String,
    /// The position of the step before, or `None` if it starts from the query's rows.
    pub parent: Option<usize>,
    pub table: TableName,
    /// Each column of the earlier row, with the column here that must equal it.
    pub on: Vec<(String, String)>,
    /// The key is followed backward, so a row can have any number of these.
    pub is_many: bool,
    /// What else a row must meet, such as not being in the trash. Its parameters are the query's.
    pub predicate: Expr,
    pub related: Vec<Related>,
    /// Of the rows under one earlier row. Ties sort by the key.
    pub order: Vec<SortTerm>,
    /// How many of those each earlier row has at most: a `Const` or a `Param`.
    pub limit: Option<Expr>,
}

/// A live query of one row, whose readers see each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Room {
    pub query: String,
    /// The fields of what each of them shows.
    pub state: Vec<(String, Type)>,
}

/// A function of `ship.query`, which is run once on request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fetch {
    pub name: String,
    pub params: Vec<Param>,
    pub returns: Returns,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortTerm {
    pub column: String,
    pub descending: bool,
    pub nulls_first: bool,
}
