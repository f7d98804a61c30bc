//! Column values, compared and hashed as Postgres compares them.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

/// One cell. The variant order is part of the log's format: only append.
///
/// `Eq`, `Ord` and `Hash` follow Postgres's B-tree order, so `1` equals `1.00` and `NaN` equals
/// itself. Text is ordered by code point, which is the "C" collation.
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

/// The cells of one row version, in the order of its [shape](crate::fact::ShapeId).
pub type Row = Vec<Value>;

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether the two are spelled the same, which `1.0` and `1.00` are not.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Real(a), Self::Real(b)) => a.to_bits() == b.to_bits(),
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Numeric(a), Self::Numeric(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_identical(b)),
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
            Self::Int(value) => SortKey::Integer((*value).into()),
            Self::BigInt(value) => SortKey::Integer(*value),
            Self::Real(value) => SortKey::Float(float_rank((*value).into())),
            Self::Float(value) => SortKey::Float(float_rank(*value)),
            Self::Numeric(text) => SortKey::Numeric(Decimal::parse(text)),
            Self::Text(text) => SortKey::Text(text),
            Self::Uuid(bytes) => SortKey::Uuid(bytes),
            Self::Date(days) => SortKey::Date(*days),
            Self::Time(micros) => SortKey::Time(*micros),
            Self::Timestamp(micros) => SortKey::Timestamp(*micros),
            Self::TimestampTz(micros) => SortKey::TimestampTz(*micros),
            Self::Bytes(bytes) => SortKey::Bytes(bytes),
            Self::Array(items) => SortKey::Array(items),
        }
    }
}

/// Values compare meaningfully only within one variant of this enum. Whoever builds a comparison
/// across two (a date with a timestamp, say) must cast one side or refuse it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum SortKey<'a> {
    Bool(bool),
    Integer(i64),
    Float(i64),
    Numeric(Decimal<'a>),
    Text(&'a str),
    Uuid(&'a [u8; 16]),
    Date(i32),
    Time(i64),
    Timestamp(i64),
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

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Decimal<'a> {
    NegativeInfinity,
    Negative(std::cmp::Reverse<Magnitude<'a>>),
    Positive(Magnitude<'a>),
    Infinity,
    NaN,
}

/// The count of whole digits, the whole digits and the fraction, without padding zeros.
type Magnitude<'a> = (usize, &'a str, &'a str);

impl<'a> Decimal<'a> {
    fn parse(text: &'a str) -> Self {
        let magnitude = |digits: &'a str| {
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let whole = whole.trim_start_matches('0');
            (whole.len(), whole, fraction.trim_end_matches('0'))
        };
        match (text, text.strip_prefix('-')) {
            ("NaN", _) => Self::NaN,
            ("Infinity", _) => Self::Infinity,
            ("-Infinity", _) => Self::NegativeInfinity,
            (_, Some(digits)) => Self::Negative(std::cmp::Reverse(magnitude(digits))),
            (_, None) => Self::Positive(magnitude(text)),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.sort_key() == other.sort_key()
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.sort_key().hash(state);
    }
}
