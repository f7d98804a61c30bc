//! What each Postgres type is called in the runtime and in TypeScript.

use shiprel::Value;
use shiprel::value::Type;

use crate::syntax::{string, strings};

/// The runtime's object that reads, checks and compares values of `ty`.
pub fn runtime(ty: &Type) -> String {
    let name = match ty {
        Type::Bool => "boolean",
        Type::SmallInt => "smallint",
        Type::Int => "integer",
        Type::BigInt => "bigint",
        Type::Real => "real",
        Type::Float => "double",
        Type::Numeric(None) => "numeric",
        Type::Numeric(Some((precision, scale))) => &format!("decimal({precision}, {scale})"),
        Type::Text(None) | Type::Citext | Type::Other(_) => "text",
        Type::Interval => "interval",
        Type::Text(Some(length)) => &format!("varchar({length})"),
        Type::Uuid => "uuid",
        Type::Date => "date",
        Type::Time => "time",
        Type::Timestamp => "timestamp",
        Type::TimestampTz => "timestamptz",
        Type::Bytes => "bytea",
        Type::Json => "json",
        Type::Jsonb => "jsonb",
        Type::Enum { labels, .. } => &format!("enumeration({})", strings(labels)),
        Type::Array(element) => &format!("array({})", runtime(element)),
    };
    format!("sql.{name}")
}

/// `ty` without the limits that play no part in a comparison. As in ShipRel, a label is text until it is ranked.
pub fn comparable(ty: &Type) -> Type {
    match ty {
        Type::Numeric(_) => Type::Numeric(None),
        Type::Text(_) | Type::Enum { .. } => Type::Text(None),
        Type::Array(element) => Type::Array(comparable(element).into()),
        other => other.clone(),
    }
}

/// The runtime's function that spells a value of `from` as the equal one of `to`, if they are spelled differently.
pub fn widening(from: &Type, to: &Type) -> Option<&'static str> {
    match (element(from), element(to)) {
        // A `real` is held as the number that its digits spell, which is not what Postgres widens it to.
        (Type::Real, Type::Float) => Some("Math.fround"),
        (Type::SmallInt | Type::Int | Type::BigInt, Type::Numeric(_)) => Some("String"),
        (Type::Date, Type::Timestamp) => Some("sql.midnight"),
        (Type::Date | Type::Timestamp, Type::TimestampTz) => Some("sql.inUtc"),
        _ => None,
    }
}

/// `ty`, with the elements of `other` if its own widen to those.
pub fn widest(ty: Type, other: &Type) -> Type {
    match ty {
        Type::Array(inner) => Type::Array(widest(*inner, other).into()),
        _ if widening(&ty, other).is_some() => comparable(element(other)),
        _ => ty,
    }
}

/// The type of a constant, unless it holds nothing but nulls.
pub fn of_value(value: &Value) -> Option<Type> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => Type::Bool,
        Value::Int(_) => Type::Int,
        Value::BigInt(_) => Type::BigInt,
        Value::Real(_) => Type::Real,
        Value::Float(_) => Type::Float,
        Value::Numeric(_) => Type::Numeric(None),
        Value::Text(_) => Type::Text(None),
        Value::Uuid(_) => Type::Uuid,
        Value::Date(_) => Type::Date,
        Value::Time(_) => Type::Time,
        Value::Timestamp(_) => Type::Timestamp,
        Value::TimestampTz(_) => Type::TimestampTz,
        Value::Bytes(_) => Type::Bytes,
        Value::Array(items) => Type::Array(element(&items.iter().find_map(of_value)?).clone().into()),
    })
}

/// What an array holds, at any depth. Any other type is its own element.
pub fn element(ty: &Type) -> &Type {
    if let Type::Array(inner) = ty { element(inner) } else { ty }
}

/// The TypeScript type of a cell.
pub fn in_row(ty: &Type) -> String {
    match ty {
        Type::Bool => "boolean".into(),
        Type::SmallInt | Type::Int | Type::Real | Type::Float => "number".into(),
        Type::BigInt => "bigint".into(),
        Type::Numeric(_) | Type::Text(_) | Type::Uuid | Type::Citext | Type::Other(_) => "string".into(),
        Type::Interval => "Interval".into(),
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz => "string".into(),
        Type::Bytes => "Uint8Array".into(),
        Type::Json | Type::Jsonb => "JsonText".into(),
        Type::Enum { labels, .. } if labels.is_empty() => "never".into(),
        Type::Enum { labels, .. } => labels.iter().map(|label| string(label)).collect::<Vec<_>>().join(" | "),
        Type::Array(element) => format!("SqlArray<{}>", in_row(element)),
    }
}

/// The TypeScript type of an argument, which also admits what converts without loss.
pub fn in_argument(ty: &Type) -> String {
    match ty {
        Type::BigInt => "bigint | number".into(),
        Type::Numeric(_) => "string | number | bigint".into(),
        Type::TimestampTz => "string | Date".into(),
        Type::Array(element) => format!("SqlArray<{}>", in_argument(element)),
        other => in_row(other),
    }
}
