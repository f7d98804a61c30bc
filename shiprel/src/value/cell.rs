//! Column values, compared and hashed as Postgres compares them.

use std::cmp::{Ordering, Reverse};
use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub const MICROS_PER_DAY: i64 = 86_400_000_000;

/// One cell. The variant order is part of the log's format: only append.
///
/// `Eq`, `Ord` and `Hash` follow Postgres's B-tree order, so `1` equals `1.00`, a date equals its
/// midnight, and `NaN` equals itself. Text is ordered by code point, which is the "C" collation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Null,
    Bool(bool),
    /// `smallint` and `integer`.
    Int(i32),
    BigInt(i64),
    Real(f32),
    Float(f64),
    /// As Postgres prints it: plain digits, `NaN`, `Infinity` or `-Infinity`.
    Numeric(CompactString),
    /// Text, an enum's label, or the text of a type with no variant of its own.
    Text(CompactString),
    Uuid([u8; 16]),
    /// Days since 2000-01-01. The extremes are the infinities.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds since 2000-01-01. The extremes are the infinities.
    Timestamp(i64),
    TimestampTz(i64),
    Bytes(Box<[u8]>),
    /// Nested once per dimension.
    Array(Vec<Value>),
}

/// The cells of one row version, in the order of its [shape](crate::log::fact::ShapeId).
pub type Row = Vec<Value>;

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn into_text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text.into_string()) } else { None }
    }

    /// Whether the two are spelled the same, which `1.0` and `1.00` are not.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Real(a), Self::Real(b)) => a.to_bits() == b.to_bits(),
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Numeric(a), Self::Numeric(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_identical(b)),
            (Self::Numeric(_) | Self::Date(_), _) | (_, Self::Numeric(_) | Self::Date(_)) => {
                discriminant(self) == discriminant(other) && self == other
            }
            _ => self == other,
        }
    }

    /// The memory that this value occupies, for byte-bounded buffers.
    pub fn size_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Numeric(text) | Self::Text(text) if text.is_heap_allocated() => text.len(),
                Self::Bytes(bytes) => bytes.len(),
                Self::Array(items) => items.iter().map(Self::size_bytes).sum(),
                _ => 0,
            }
    }

    fn sort_key(&self) -> SortKey<'_> {
        match self {
            Self::Null => SortKey::Null,
            Self::Bool(value) => SortKey::Bool(*value),
            Self::Int(value) => SortKey::Exact(Exact::Near((*value).into(), Fraction::Zero)),
            Self::BigInt(value) => SortKey::Exact(Exact::Near(*value, Fraction::Zero)),
            Self::Real(value) => SortKey::Float(float_rank((*value).into())),
            Self::Float(value) => SortKey::Float(float_rank(*value)),
            Self::Numeric(text) => SortKey::Exact(Exact::parse(text)),
            Self::Text(text) => SortKey::Text(text),
            Self::Uuid(bytes) => SortKey::Uuid(u128::from_be_bytes(*bytes)),
            Self::Date(i32::MAX) | Self::Timestamp(i64::MAX) => SortKey::Local(i32::MAX.into(), 0),
            Self::Date(i32::MIN) | Self::Timestamp(i64::MIN) => SortKey::Local(i32::MIN.into(), 0),
            Self::Date(days) => SortKey::Local((*days).into(), 0),
            Self::Time(micros) => SortKey::Time(*micros),
            Self::Timestamp(micros) => {
                SortKey::Local(micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY))
            }
            Self::TimestampTz(micros) => SortKey::TimestampTz(*micros),
            Self::Bytes(bytes) => SortKey::Bytes(bytes),
            Self::Array(items) => SortKey::Array(items),
        }
    }
}

/// Values compare meaningfully only within one variant of this enum. Whoever builds a comparison
/// across two (a `numeric` with a float, say) must cast one side or refuse it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum SortKey<'a> {
    Bool(bool),
    Exact(Exact<'a>),
    Float(i64),
    Text(&'a str),
    Uuid(u128),
    /// A day, and microseconds into it.
    Local(i64, i64),
    Time(i64),
    TimestampTz(i64),
    Bytes(&'a [u8]),
    Array(&'a [Value]),
    Null,
}

/// An integer that sorts as the float does in Postgres: one zero, and `NaN` above infinity.
fn float_rank(value: f64) -> i64 {
    if value.is_nan() {
        return i64::MAX;
    }
    let magnitude = value.abs().to_bits().cast_signed();
    if value < 0.0 { -magnitude } else { magnitude }
}

/// An integer or a `numeric`.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Exact<'a> {
    NegativeInfinity,
    FarBelow(Reverse<Magnitude<'a>>),
    /// The whole part, towards zero, where that fits.
    Near(i64, Fraction<'a>),
    FarAbove(Magnitude<'a>),
    Infinity,
    NaN,
}

/// The count of whole digits, the whole digits and the fraction, without padding zeros.
type Magnitude<'a> = (usize, &'a str, &'a str);

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Fraction<'a> {
    Negative(Reverse<&'a str>),
    Zero,
    Positive(&'a str),
}

impl<'a> Exact<'a> {
    fn parse(text: &'a str) -> Self {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let (fraction, is_negative) = (fraction.trim_end_matches('0'), text.starts_with('-'));
        let digits = whole.trim_start_matches(['-', '0']);
        match (text, whole.parse()) {
            ("NaN", _) => Self::NaN,
            ("Infinity", _) => Self::Infinity,
            ("-Infinity", _) => Self::NegativeInfinity,
            (_, Ok(whole)) if fraction.is_empty() => Self::Near(whole, Fraction::Zero),
            (_, Ok(whole)) if is_negative => Self::Near(whole, Fraction::Negative(Reverse(fraction))),
            (_, Ok(whole)) => Self::Near(whole, Fraction::Positive(fraction)),
            (_, Err(_)) if is_negative => Self::FarBelow(Reverse((digits.len(), digits, fraction))),
            (_, Err(_)) => Self::FarAbove((digits.len(), digits, fraction)),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    /// Most comparisons are of keys, which are spared the general way.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::BigInt(a), Self::BigInt(b)) | (Self::TimestampTz(a), Self::TimestampTz(b)) => a.cmp(b),
            (Self::Null, Self::Null) => Ordering::Equal,
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Uuid(a), Self::Uuid(b)) => u128::from_be_bytes(*a).cmp(&u128::from_be_bytes(*b)),
            _ => self.sort_key().cmp(&other.sort_key()),
        }
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.sort_key().hash(state);
    }
}
