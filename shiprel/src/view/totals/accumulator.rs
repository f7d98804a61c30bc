//! The state of one aggregate over one group, from which rows can also be taken away.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};

use super::number::{self, Excess};
use super::spelled::spelling;
use crate::Value;
use crate::expr::Filter;
use crate::manifest::{Conversion, Fold};
use crate::value::Type;

/// An aggregate, with its arguments filled in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Measure {
    pub function: Fold,
    /// The cell that it reads, with its type, unless it counts rows.
    pub input: Option<(usize, Type)>,
    pub filter: Filter,
    pub conversions: Vec<Conversion>,
}

#[derive(Clone, Debug)]
pub struct Accumulator {
    /// Of the values that are not null.
    count: i64,
    state: State,
}

#[derive(Clone, Debug)]
enum State {
    Count,
    IntegerSum(i128),
    DecimalSum(Box<DecimalSum>),
    /// No value is beyond `bound`, and at least `holders` rows have it, spelled that way.
    Extreme {
        bound: Value,
        holders: i64,
    },
}

#[derive(Clone, Debug, Default)]
struct DecimalSum {
    finite: BigDecimal,
    /// How many values of each class there are. No count is zero.
    classes: BTreeMap<Class, i64>,
}

/// The greatest class among the values decides how their sum is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Scale(i64),
    NegativeInfinity,
    Infinity,
    NaN,
}

impl Measure {
    /// What the row brings, if it counts.
    pub fn value<'a>(&self, row: &'a [Value]) -> Option<&'a Value> {
        let value = match &self.input {
            Some((cell, _)) => Some(&row[*cell]).filter(|value| !value.is_null())?,
            None => &Value::Null,
        };
        self.filter.matches(row).then_some(value)
    }

    fn is_beyond(&self, value: &Value, bound: &Value) -> bool {
        let order = match (&self.input, value, bound) {
            (Some((_, Type::Enum { labels, .. })), Value::Text(value), Value::Text(bound)) => {
                let rank = |text: &str| labels.iter().position(|label| label == text);
                rank(value).cmp(&rank(bound))
            }
            _ => value.cmp(bound),
        };
        if self.function == Fold::Min { order.is_lt() } else { order.is_gt() }
    }
}

impl Accumulator {
    pub fn new(measure: &Measure) -> Self {
        let state = match (measure.function, &measure.input) {
            (Fold::Count, _) => State::Count,
            (Fold::Sum | Fold::Avg, Some((_, Type::Numeric(_)))) => State::DecimalSum(Box::default()),
            (Fold::Sum | Fold::Avg, _) => State::IntegerSum(0),
            (Fold::Min | Fold::Max, _) => State::Extreme { bound: Value::Null, holders: 0 },
        };
        Self { count: 0, state }
    }

    /// Adds `count` values of one class, whose sum or extreme is `value`. A count of -1 takes one value away.
    pub fn add(&mut self, measure: &Measure, value: &Value, count: i64) {
        let was_empty = self.count == 0;
        self.count += count;
        match &mut self.state {
            State::Count => {}
            State::IntegerSum(sum) => *sum = sum.wrapping_add(integer(value).wrapping_mul(count.signum().into())),
            State::DecimalSum(sum) => sum.add(value, count),
            State::Extreme { bound, holders } => {
                let is_same = value == bound && spelling(value) == spelling(bound);
                if is_same && !was_empty {
                    *holders = (*holders + count.signum()).max(0);
                } else if count > 0
                    && (was_empty || measure.is_beyond(value, bound) || (*holders == 0 && value == bound))
                {
                    (*bound, *holders) = (value.clone(), 1);
                }
            }
        }
    }

    /// Whether the rows that had its least or greatest value may all be gone.
    pub fn has_lost_extreme(&self) -> bool {
        self.count > 0 && matches!(self.state, State::Extreme { holders: 0, .. })
    }

    pub fn result(&self, measure: &Measure) -> Result<Value, Excess> {
        let of_sum = |sum: BigDecimal| {
            let total = number::numeric(&sum)?;
            if measure.function == Fold::Avg { number::numeric(&number::average(&sum, self.count)) } else { Ok(total) }
        };
        let value = match &self.state {
            State::Count => Value::BigInt(self.count),
            _ if self.count == 0 => Value::Null,
            State::Extreme { bound, .. } => bound.clone(),
            State::IntegerSum(sum) => match (measure.function, &measure.input) {
                (Fold::Sum, Some((_, Type::SmallInt | Type::Int))) => {
                    Value::BigInt((*sum).try_into().map_err(|_| Excess::OutOfRange(Type::BigInt))?)
                }
                _ => of_sum((*sum).into())?,
            },
            State::DecimalSum(sum) => match sum.classes.keys().next_back() {
                Some(Class::Scale(scale)) => of_sum(sum.finite.with_scale(*scale))?,
                Some(Class::NegativeInfinity) => Value::Numeric("-Infinity".into()),
                Some(Class::Infinity) if !sum.classes.contains_key(&Class::NegativeInfinity) => {
                    Value::Numeric("Infinity".into())
                }
                _ => Value::Numeric("NaN".into()),
            },
        };
        measure.conversions.iter().try_fold(value, number::convert)
    }

    pub fn size_bytes(&self) -> usize {
        /// One node of a map.
        const CLASSES_BYTES: usize = 288;
        size_of::<Self>()
            + match &self.state {
                State::Count | State::IntegerSum(_) => 0,
                State::DecimalSum(sum) => {
                    let digits_bytes = sum.finite.as_bigint_and_scale().0.bits() as usize / 8;
                    size_of::<DecimalSum>() + digits_bytes + CLASSES_BYTES * sum.classes.len().div_ceil(6)
                }
                State::Extreme { bound, .. } => bound.size_bytes() - size_of::<Value>(),
            }
    }
}

impl DecimalSum {
    fn add(&mut self, value: &Value, count: i64) {
        let class = match (number::decimal(value), value) {
            (Some(number), _) => {
                let scale = number.fractional_digit_count();
                self.finite += if count < 0 { -number } else { number };
                Class::Scale(scale)
            }
            (None, Value::Numeric(text)) if text == "Infinity" => Class::Infinity,
            (None, Value::Numeric(text)) if text == "-Infinity" => Class::NegativeInfinity,
            (None, _) => Class::NaN,
        };
        let members = self.classes.entry(class).or_default();
        *members += count;
        if *members == 0 {
            self.classes.remove(&class);
        }
    }
}

/// Any other value comes of a migration, after which the totals are read again.
fn integer(value: &Value) -> i128 {
    match value {
        Value::Int(value) => (*value).into(),
        Value::BigInt(value) => (*value).into(),
        Value::Numeric(digits) => digits.parse().unwrap_or(0),
        _ => 0,
    }
}
