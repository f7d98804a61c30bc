//! Reads.

use serde::{Deserialize, Serialize};

use super::{Param, Returns, TableName};
use crate::Expr;
use crate::value::Type;

/// A live query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub name: String,
    pub params: Vec<Param>,
    pub table: TableName,
    pub predicate: Expr,
    /// Ties, and a query with no order, sort by the key.
    pub order: Vec<SortTerm>,
    /// It gives the first matching row or none, and not a list.
    pub is_one: bool,
    /// Every step of every `include` path, each after the one that it continues.
    pub includes: Vec<Include>,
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
    /// What else a row must meet, such as not being in the trash.
    pub predicate: Expr,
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
