//! The types of values.

use std::fmt;

use serde::{Deserialize, Serialize};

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

impl Type {
    /// Whether ShipRel and the client can tell when Postgres finds two values equal.
    pub fn has_plain_equality(&self) -> bool {
        match self {
            Self::Bool
            | Self::SmallInt
            | Self::Int
            | Self::BigInt
            | Self::Real
            | Self::Float
            | Self::Numeric(_)
            | Self::Text(_)
            | Self::Uuid
            | Self::Date
            | Self::Time
            | Self::Timestamp
            | Self::TimestampTz
            | Self::Bytes
            | Self::Enum { .. } => true,
            Self::Json | Self::Jsonb | Self::Interval | Self::Citext | Self::Array(_) | Self::Other(_) => false,
        }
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
