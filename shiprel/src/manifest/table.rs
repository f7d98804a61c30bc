//! Synced tables, and the types of values.

use std::fmt;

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
    pub tree: Option<Tree>,
    /// The column that is not null in trashed rows.
    pub soft_delete: Option<String>,
    /// Present if some column is `writable`.
    pub patch: Option<Patch>,
}

/// The columns that `ship.tree` names. Its table's key is one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub parent: String,
    /// It orders siblings.
    pub sort: Option<String>,
    /// A row has the same value in it as its parent.
    pub scope: Option<String>,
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

impl fmt::Display for TableName {
    /// Quotes a part that has a dot or a quote, so that no two tables are spelled alike.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [schema, name] = [&self.schema, &self.name].map(|part| {
            if part.contains(['.', '"']) { format!("\"{}\"", part.replace('"', "\"\"")) } else { part.clone() }
        });
        write!(out, "{schema}.{name}")
    }
}

impl fmt::Display for Type {
    /// Its name in SQL, without a length or a precision.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Bool => "boolean",
            Self::SmallInt => "smallint",
            Self::Int => "integer",
            Self::BigInt => "bigint",
            Self::Real => "real",
            Self::Float => "float",
            Self::Numeric(_) => "numeric",
            Self::Text(_) => "text",
            Self::Uuid => "uuid",
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp => "timestamp",
            Self::TimestampTz => "timestamptz",
            Self::Bytes => "bytea",
            Self::Json => "json",
            Self::Jsonb => "jsonb",
            Self::Interval => "interval",
            Self::Citext => "citext",
            Self::Enum { name, .. } | Self::Other(name) => name,
            Self::Array(element) => return write!(out, "{element}[]"),
        })
    }
}
