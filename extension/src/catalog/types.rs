//! Postgres's types as ShipRel's, and when ShipRel compares them as Postgres does.

use std::rc::Rc;

use pgrx::pg_sys::{self, Oid};
use shiprel::expr::Comparison;
use shiprel::value::Type;

use super::Catalog;
use super::type_entry::TypeEntry;
use crate::pg::oid::is_builtin;
use crate::pg::problem::{Outcome, unsupported};
use crate::pg::select::{holds, select};

/// The bytes that a type modifier counts for a value's length word.
const HEADER: i32 = 4;

impl Catalog {
    /// Postgres lets no type contain itself, so this ends.
    pub fn type_of(&self, oid: Oid, modifier: i32) -> Type {
        let limit = (modifier >= HEADER).then_some(modifier - HEADER);
        match oid {
            pg_sys::BOOLOID => Type::Bool,
            pg_sys::INT2OID => Type::SmallInt,
            pg_sys::INT4OID => Type::Int,
            pg_sys::INT8OID => Type::BigInt,
            pg_sys::FLOAT4OID => Type::Real,
            pg_sys::FLOAT8OID => Type::Float,
            // The scale is the low eleven bits, with a sign.
            pg_sys::NUMERICOID => Type::Numeric(limit.map(|bits| (bits >> 16, ((bits & 0x7ff) ^ 0x400) - 0x400))),
            pg_sys::TEXTOID | pg_sys::VARCHAROID => Type::Text(limit.map(i32::cast_unsigned)),
            pg_sys::UUIDOID => Type::Uuid,
            pg_sys::DATEOID => Type::Date,
            pg_sys::TIMEOID => Type::Time,
            pg_sys::TIMESTAMPOID => Type::Timestamp,
            pg_sys::TIMESTAMPTZOID => Type::TimestampTz,
            pg_sys::BYTEAOID => Type::Bytes,
            pg_sys::JSONOID => Type::Json,
            pg_sys::JSONBOID => Type::Jsonb,
            pg_sys::INTERVALOID => Type::Interval,
            _ => match &*self.type_entry(oid) {
                TypeEntry { base: Some(base), modifier, .. } => self.type_of(base.0, *modifier),
                TypeEntry { element: Some(element), .. } => Type::Array(self.type_of(element.0, modifier).into()),
                TypeEntry { labels: Some(labels), name, .. } => {
                    Type::Enum { name: name.clone(), labels: labels.clone() }
                }
                TypeEntry { is_citext: true, .. } => Type::Citext,
                TypeEntry { sql, .. } => Type::Other(sql.clone()),
            },
        }
    }

    /// The domains that a type is made of, outermost first.
    pub fn domains(&self, mut oid: Oid) -> Vec<Rc<TypeEntry>> {
        let mut domains = Vec::new();
        while !is_builtin(oid)
            && let entry = self.type_entry(oid)
            && let Some(base) = entry.base
        {
            oid = base.0;
            domains.push(entry);
        }
        domains
    }

    /// Whether the type has a precision, as `timestamp(0)` does, that rounds what is stored.
    pub fn rounds(&self, oid: Oid, modifier: i32) -> bool {
        let has_modifier = modifier >= 0 || self.domains(oid).iter().any(|domain| domain.modifier >= 0);
        has_modifier && !matches!(self.type_of(oid, modifier), Type::Text(_) | Type::Numeric(_))
    }

    /// What a built-in operator over values of these types means, if ShipRel gives the same answers.
    pub fn comparison(&self, operator: Oid, types: [Oid; 2], collation: Oid) -> Outcome<Comparison> {
        let [left, right] = types.map(|oid| self.type_of(oid, -1));
        let how = match operator_name(operator).as_str() {
            "=" => Comparison::Eq,
            "<>" => Comparison::Ne,
            "<" => Comparison::Lt,
            "<=" => Comparison::Le,
            ">" => Comparison::Gt,
            ">=" => Comparison::Ge,
            other => unsupported!("operator {other} cannot be evaluated outside Postgres"),
        };
        let widens = is_exact_widening(&left, &right) || is_exact_widening(&right, &left);
        if !is_builtin(operator) || !(widens || is_comparable(&left, &right)) {
            let remedy = remedy(&left, &right);
            let [left, right] = types.map(|oid| self.type_entry(oid).sql.clone());
            unsupported!("type {left} cannot be compared with {right} outside Postgres"; remedy);
        }
        if collation != Oid::INVALID {
            check_collation(collation, !matches!(how, Comparison::Eq | Comparison::Ne))?;
        }
        Ok(how)
    }
}

/// Whether a value of one type can stand for one of the other, in ShipRel and in the client.
pub fn is_comparable(left: &Type, right: &Type) -> bool {
    let is_text = |ty: &Type| matches!(ty, Type::Text(_)) || matches!(ty, Type::Other(name) if name == "name");
    match (left, right) {
        _ if is_text(left) => is_text(right),
        _ if !left.has_plain_equality() => false,
        (Type::SmallInt | Type::Int | Type::BigInt, other) => integer_range(other).is_some(),
        (Type::Real | Type::Float, other) => matches!(other, Type::Real | Type::Float),
        (Type::Numeric(_), other) => matches!(other, Type::Numeric(_)),
        _ => left == right,
    }
}

/// Whether each value of `from` is equal, in ShipRel as in Postgres, to its cast to `to`. A comparison
/// can do without such a cast. A value that is to be stored cannot, since it is spelled otherwise.
pub fn is_exact_widening(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::SmallInt | Type::Int | Type::BigInt, Type::Numeric(None))
        | (Type::Real, Type::Float)
        | (Type::Date, Type::Timestamp) => true,
        (Type::Array(from), Type::Array(to)) => is_exact_widening(from, to),
        _ => false,
    }
}

/// What to do about two types that only Postgres can compare.
fn remedy(left: &Type, right: &Type) -> &'static str {
    let is_padded = |ty: &Type| matches!(ty, Type::Other(name) if name == "character");
    match (left, right) {
        (Type::Citext, _) | (_, Type::Citext) => {
            "Case folding depends on the server's locale. Compare a generated text column that holds lower() of it."
        }
        _ if is_padded(left) || is_padded(right) => "Make the column text or varchar, whose trailing spaces count.",
        (Type::TimestampTz, Type::Date | Type::Timestamp) | (Type::Date | Type::Timestamp, Type::TimestampTz) => {
            "The answer depends on the session's TimeZone. Give both sides the same type."
        }
        _ if left == right => {
            "Compare a generated column that holds what matters of it: a boolean, a number, text, a uuid or a time."
        }
        _ => "Compare values of one type: boolean, a number, text, uuid, a date or time, bytea or an enum.",
    }
}

pub fn operator_name(operator: Oid) -> String {
    let names: Vec<String> = select!("SELECT to_json(oprname) FROM pg_operator WHERE oid = $1", operator);
    names.concat()
}

pub fn integer_range(ty: &Type) -> Option<(i64, i64)> {
    match ty {
        Type::SmallInt => Some((i16::MIN.into(), i16::MAX.into())),
        Type::Int => Some((i32::MIN.into(), i32::MAX.into())),
        Type::BigInt => Some((i64::MIN, i64::MAX)),
        _ => None,
    }
}

pub fn check_collation(collation: Oid, orders: bool) -> Outcome<()> {
    if !holds(select!("SELECT to_json(collisdeterministic) FROM pg_collation WHERE oid = $1", collation)) {
        unsupported!("text in a nondeterministic collation cannot be compared outside Postgres");
    }
    // The default collation stands for the database's. A built-in provider always sorts by code point.
    let by_code_point = || {
        holds(select!(
            "SELECT to_json(provider = 'b' OR (provider = 'c' AND locale ~* '^(C|POSIX|C\\.UTF-?8)$'))
             FROM pg_collation, pg_database, LATERAL (
               SELECT CASE collprovider WHEN 'd' THEN datlocprovider ELSE collprovider END,
                 CASE collprovider WHEN 'd' THEN datcollate ELSE collcollate END) actual (provider, locale)
             WHERE pg_collation.oid = $1 AND datname = current_database()",
            collation
        ))
    };
    if orders && !by_code_point() {
        unsupported!("text can be ordered outside Postgres only in the \"C\" collation";
            "Add COLLATE \"C\" to the column or to the expression.");
    }
    Ok(())
}
