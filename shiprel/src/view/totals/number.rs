//! Division, rounding and casts, with the digits that Postgres gives.

use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use crate::Value;
use crate::manifest::Conversion;
use crate::value::Type;

/// Postgres gives a quotient at least so many significant digits, and at most so many places.
const QUOTIENT_DIGITS: i64 = 16;
const MAX_QUOTIENT_SCALE: i64 = 1000;
/// The digits that a `numeric` can have before its point.
const MAX_WHOLE_DIGITS: i64 = 131_072;

/// Why some totals have no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Excess {
    #[error("a total is out of range for type {0}")]
    OutOfRange(Type),
    #[error("there are more than {0} groups")]
    Groups(usize),
}

/// Nothing for `NaN` and the infinities, and for what is not an integer or a `numeric`.
pub fn decimal(value: &Value) -> Option<BigDecimal> {
    match value {
        Value::Int(value) => Some((*value).into()),
        Value::BigInt(value) => Some((*value).into()),
        Value::Numeric(text) => text.parse().ok(),
        _ => None,
    }
}

pub fn numeric(number: &BigDecimal) -> Result<Value, Excess> {
    if whole_digits(number) > MAX_WHOLE_DIGITS {
        return Err(Excess::OutOfRange(Type::Numeric(None)));
    }
    Ok(Value::Numeric(number.to_plain_string().into()))
}

pub fn average(sum: &BigDecimal, count: i64) -> BigDecimal {
    let ((sum_place, sum_first), (count_place, count_first)) = (leading_group(sum), leading_group(&count.into()));
    let place = sum_place - count_place - i64::from(sum_first <= count_first);
    let scale = (QUOTIENT_DIGITS - 4 * place).max(sum.fractional_digit_count()).clamp(0, MAX_QUOTIENT_SCALE);
    // One more place, cut off, is enough to round by.
    let (digits, _) = sum.with_scale(scale + 1).into_bigint_and_exponent();
    round(&BigDecimal::new(digits / count, scale + 1), scale)
}

pub fn convert(value: Value, conversion: &Conversion) -> Result<Value, Excess> {
    match (conversion, value) {
        (Conversion::Coalesce(other), Value::Null) => Ok(other.clone()),
        (Conversion::Coalesce(_), value) | (_, value @ Value::Null) => Ok(value),
        (Conversion::Round(places), value) => {
            decimal(&value).map_or(Ok(value), |number| numeric(&round(&number, (*places).into())))
        }
        (Conversion::Cast(ty), value) => cast(value, ty).ok_or_else(|| Excess::OutOfRange(ty.clone())),
    }
}

fn cast(value: Value, ty: &Type) -> Option<Value> {
    let whole = || match value {
        Value::Int(value) => Some(value.into()),
        Value::BigInt(value) => Some(value),
        _ => round(&decimal(&value)?, 0).to_i64(),
    };
    Some(match ty {
        Type::SmallInt => Value::Int(i16::try_from(whole()?).ok()?.into()),
        Type::Int => Value::Int(whole()?.try_into().ok()?),
        Type::BigInt => Value::BigInt(whole()?),
        Type::Real => Value::Real(float(&value)?),
        Type::Float => Value::Float(float(&value)?),
        Type::Numeric(limits) => match (decimal(&value), limits) {
            (Some(number), None) => numeric(&number).ok()?,
            (Some(number), Some((precision, scale))) => {
                let rounded = round(&number, (*scale).into());
                let fits = rounded.is_zero() || whole_digits(&rounded) <= i64::from(precision - scale);
                numeric(&rounded).ok().filter(|_| fits)?
            }
            (None, None) => value,
            (None, Some(_)) => Some(value).filter(|value| matches!(value, Value::Numeric(text) if text == "NaN"))?,
        },
        _ => return None,
    })
}

/// Postgres reads the number's text, and refuses one that would become an infinity or zero.
fn float<F: FromStr + Into<f64> + Copy>(value: &Value) -> Option<F> {
    let Some(number) = decimal(value) else {
        return if let Value::Numeric(special) = value { special.parse().ok() } else { None };
    };
    let fits = |float: &F| (*float).into().is_finite() && ((*float).into() != 0.0 || number.is_zero());
    number.to_plain_string().parse().ok().filter(fits)
}

/// Halves go away from zero.
fn round(number: &BigDecimal, scale: i64) -> BigDecimal {
    number.with_scale_round(scale, RoundingMode::HalfUp).with_scale(scale.max(0))
}

/// It is negative if zeros follow the point.
fn whole_digits(number: &BigDecimal) -> i64 {
    number.digits().cast_signed() - number.fractional_digit_count()
}

/// Postgres stores digits in groups of four from the point. This gives the place and the value of the first group.
fn leading_group(number: &BigDecimal) -> (i64, i64) {
    if number.is_zero() {
        return (0, 0);
    }
    let place = (whole_digits(number) - 1).div_euclid(4);
    let (digits, _) = number.abs().with_scale(-4 * place).into_bigint_and_exponent();
    (place, digits.to_i64().expect("it has four digits"))
}
