//! What a column makes of a value that is stored in it or added to it.

use shiprel::Value;
use shiprel::value::{MICROS_PER_DAY, Type, json};

use super::parse;

/// Gives nothing if the type cannot hold the value.
pub fn cast(value: &Value, ty: &Type) -> Option<Value> {
    Some(match (value, ty) {
        (Value::Null, _) => Value::Null,
        (Value::Array(items), Type::Array(element)) => {
            let item = |item: &Value| cast(item, if matches!(item, Value::Array(_)) { ty } else { element });
            Value::Array(items.iter().map(item).collect::<Option<_>>()?)
        }
        (Value::Array(_), _) | (_, Type::Array(_)) => return None,
        (Value::Text(text), Type::Text(Some(limit))) if text.chars().count() > *limit as usize => return None,
        (Value::Text(text), Type::Numeric(_) | Type::SmallInt) => cast(&parse::text(ty, text)?, ty)?,
        (Value::Text(text), _) => parse::text(ty, text)?,
        (_, Type::SmallInt) => Value::Int(i16::try_from(Decimal::of(value)?.units_at(0)?).ok()?.into()),
        (_, Type::Int) => Value::Int(Decimal::of(value)?.units_at(0)?.try_into().ok()?),
        (_, Type::BigInt) => Value::BigInt(Decimal::of(value)?.units_at(0)?.try_into().ok()?),
        (Value::Numeric(text), Type::Numeric(limits)) if limits.is_none() || text == "NaN" => value.clone(),
        (_, Type::Numeric(Some((precision, scale)))) => {
            let units = Decimal::of(value)?.units_at(*scale)?;
            let digits = units.unsigned_abs().checked_ilog10().map_or(0, |log| log.cast_signed() + 1);
            (digits <= *precision).then_some(Decimal { units, scale: *scale })?.value()?
        }
        (Value::Real(real), Type::Float) => Value::Float((*real).into()),
        (Value::Timestamp(at) | Value::TimestampTz(at), Type::Timestamp) => Value::Timestamp(*at),
        (Value::Timestamp(at) | Value::TimestampTz(at), Type::TimestampTz) => Value::TimestampTz(*at),
        (Value::Timestamp(at) | Value::TimestampTz(at), Type::Date) => {
            Value::Date(at.div_euclid(MICROS_PER_DAY).try_into().ok()?)
        }
        (Value::Date(_), Type::Timestamp | Type::TimestampTz) => {
            parse::text(ty, &spelling(value)).or_else(|| parse::text(ty, &(spelling(value) + "T00:00")))?
        }
        (Value::Bytes(_), Type::Bytes) | (Value::Uuid(_), Type::Uuid) => value.clone(),
        _ => cast(&Value::Text(spelling(value).into()), ty)?,
    })
}

/// The sum or the difference, in a column of this type. Gives nothing if it overflows.
pub fn add(value: &Value, amount: &Value, subtract: bool, ty: &Type) -> Option<Value> {
    let sign: i8 = if subtract { -1 } else { 1 };
    let sum = match (value, Decimal::of(value), Decimal::of(amount)) {
        _ if value.is_null() || amount.is_null() => Value::Null,
        (Value::Real(real), ..) => Value::Real(real + f32::from(sign) * spelling(amount).parse::<f32>().ok()?),
        (Value::Float(float), ..) => Value::Float(float + f64::from(sign) * spelling(amount).parse::<f64>().ok()?),
        (_, Some(left), Some(right)) => {
            let scale = left.scale.max(right.scale);
            let units = left.units_at(scale)?.checked_add(right.units_at(scale)? * i128::from(sign))?;
            Decimal { units, scale }.value()?
        }
        _ => return None,
    };
    cast(&sum, ty)
}

/// As the protocol spells it, without the quotes.
fn spelling(value: &Value) -> String {
    json::array_text([value]).trim_matches(['[', '"', ']']).to_owned()
}

/// `units` divided by ten to the power of `scale`. Past 38 digits, a sum counts as an overflow.
#[derive(Clone, Copy)]
struct Decimal {
    units: i128,
    scale: i32,
}

impl Decimal {
    fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Int(units) => Some(Self { units: (*units).into(), scale: 0 }),
            Value::BigInt(_) | Value::Numeric(_) | Value::Real(_) | Value::Float(_) => {
                let text = spelling(value);
                let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
                Some(Self { units: [whole, fraction].concat().parse().ok()?, scale: fraction.len().try_into().ok()? })
            }
            _ => None,
        }
    }

    /// A half is rounded away from zero.
    fn units_at(self, scale: i32) -> Option<i128> {
        let factor = 10_i128.checked_pow(scale.abs_diff(self.scale))?;
        if scale >= self.scale {
            return self.units.checked_mul(factor);
        }
        Some(self.units.checked_add(self.units.signum() * factor / 2)? / factor)
    }

    fn value(self) -> Option<Value> {
        let Ok(scale @ 1..) = usize::try_from(self.scale) else {
            return Some(Value::Numeric(self.units_at(0)?.to_string().into()));
        };
        let digits = format!("{:01$}", self.units.unsigned_abs(), scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        Some(Value::Numeric(format!("{}{whole}.{fraction}", if self.units < 0 { "-" } else { "" }).into()))
    }
}
