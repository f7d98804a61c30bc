//! What a database declares, as the generator sees it.

use serde::{Deserialize, Serialize};

use crate::Expr;

/// Every declaration of one database, each list sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub tables: Vec<Table>,
    pub queries: Vec<Query>,
    pub mutations: Vec<Mutation>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    /// Only the columns that sync.
    pub columns: Vec<Column>,
    /// The primary key's columns, in its order.
    pub key: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
    /// What an insert that omits the column stores, or `None` if only the server can tell.
    pub default: Option<Expr>,
}

/// The type of a column or parameter. A domain appears as its base type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    SmallInt,
    Int,
    BigInt,
    Real,
    Float,
    /// With the precision and scale, if the column has them.
    Numeric(Option<(i32, i32)>),
    /// With the most code points that fit, for `varchar(n)`.
    Text(Option<u32>),
    Uuid,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Bytes,
    /// `json` and `jsonb`.
    Json,
    Enum {
        name: String,
        labels: Vec<String>,
    },
    Array(Box<Type>),
    /// Any other type, by name. It travels as its text and is never compared.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    /// The constant used when the argument is left out. Only a null default admits null.
    pub default: Option<crate::Value>,
}

/// A live query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub name: String,
    pub params: Vec<Param>,
    pub table: TableName,
    pub predicate: Expr,
    /// Ties, and a query with no order, sort by the key.
    pub order: Vec<SortTerm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortTerm {
    pub column: String,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    pub name: String,
    pub params: Vec<Param>,
    pub kind: Kind,
    pub ops: Vec<Op>,
    /// What the client verifies at the call, so that Postgres will not have to refuse.
    pub checks: Vec<Check>,
}

/// How much of a mutation's outcome is known at the call, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Accepted,
    Request,
}

/// A constraint, restated over the mutation's parameters. As in SQL, only false fails it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub constraint: String,
    pub holds: Expr,
}

/// One predicted change. Values never read the row; only a `guard` does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Insert {
        table: TableName,
        values: Vec<(String, Expr)>,
    },
    Update {
        table: TableName,
        /// One value per key column.
        key: Vec<Expr>,
        /// The rest of the `WHERE` clause.
        guard: Option<Expr>,
        fields: Vec<(String, FieldOp)>,
    },
    Delete {
        table: TableName,
        key: Vec<Expr>,
        guard: Option<Expr>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FieldOp {
    Set(Expr),
    /// Adds `by` to the stored value, or subtracts it.
    Inc {
        by: Expr,
        subtract: bool,
    },
}
