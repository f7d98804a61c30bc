//! Synced tables, and the types of values.

use serde::{Deserialize, Serialize};

use super::Patch;
use crate::Expr;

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
    /// Present if some column is `writable`.
    pub patch: Option<Patch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
    /// What an insert that omits the column stores, or `None` if only the server can tell.
    pub default: Option<Expr>,
    /// The server owns its value: a prediction may lack it, and another value is no correction.
    pub server_fills: bool,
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
    /// It keeps its text as it was given.
    Json,
    Jsonb,
    /// Its text is ISO 8601, as Postgres prints that.
    Interval,
    Citext,
    Enum {
        name: String,
        labels: Vec<String>,
    },
    Array(Box<Type>),
    /// Any other type, by name. It travels as its text and is never compared.
    Other(String),
}
