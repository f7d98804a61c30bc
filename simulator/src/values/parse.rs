//! JSON into values. Outside the simulator, Postgres's input functions do this.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use shiprel::Value;
use shiprel::value::{MICROS_PER_DAY, Type};

/// How a `json` or `jsonb` value is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Json {
    /// As itself, which is how the protocol carries an argument.
    Inline,
    /// As a string that holds its text, which is how rows and apps have it.
    Quoted,
}

/// Reads the spellings of the protocol and [those of an app](super::spelling), or gives nothing.
pub fn value(ty: &Type, json: &str, form: Json) -> Option<Value> {
    let is_inline = |ty: &Type| form == Json::Inline && matches!(ty, Type::Json | Type::Jsonb);
    match ty {
        _ if json == "null" => Some(Value::Null),
        _ if is_inline(ty) => Some(Value::Text(json.into())),
        Type::Array(element) => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            let item =
                |item: &str| value(if item.starts_with('[') && !is_inline(element) { ty } else { element }, item, form);
            items.iter().map(|json| item(json.get())).collect::<Option<_>>().map(Value::Array)
        }
        _ if json.starts_with('"') => text(ty, &serde_json::from_str::<String>(json).ok()?),
        _ if json.starts_with('{') => {
            let tagged: BTreeMap<String, String> = serde_json::from_str(json).ok()?;
            text(ty, ["bigint", "float", "bytes"].iter().find_map(|tag| tagged.get(*tag))?)
        }
        _ if json.starts_with('[') => None,
        _ => text(ty, json),
    }
}

/// The value of `ty` that is spelled so.
pub fn text(ty: &Type, text: &str) -> Option<Value> {
    Some(match ty {
        Type::Bool => Value::Bool(text.parse().ok()?),
        Type::SmallInt | Type::Int => Value::Int(text.parse().ok()?),
        Type::BigInt => Value::BigInt(text.parse().ok()?),
        Type::Real => Value::Real(text.parse().ok()?),
        Type::Float => Value::Float(text.parse().ok()?),
        Type::Numeric(_) => text.parse::<f64>().map(|_| Value::Numeric(text.into())).ok()?,
        Type::Uuid => Value::Uuid(text.parse::<uuid::Uuid>().ok()?.into_bytes()),
        Type::Bytes => Value::Bytes(const_hex::decode(text.strip_prefix(r"\x")?).ok()?.into()),
        Type::Date => Value::Date(finite(text, days)?.clamp(i32::MIN.into(), i32::MAX.into()) as i32),
        Type::Time => Value::Time(micros(text)?),
        Type::Timestamp => Value::Timestamp(finite(text, moment)?),
        Type::TimestampTz => Value::TimestampTz(finite(text, moment)?),
        Type::Enum { labels, .. } => Value::Text(labels.iter().find(|label| *label == text)?.into()),
        Type::Text(_) | Type::Json | Type::Jsonb | Type::Interval | Type::Citext | Type::Other(_) => {
            Value::Text(text.into())
        }
        Type::Array(_) => return None,
    })
}

fn finite(text: &str, count: fn(&str) -> Option<i64>) -> Option<i64> {
    match text {
        "infinity" => Some(i64::MAX),
        "-infinity" => Some(i64::MIN),
        _ => count(text),
    }
}

fn moment(text: &str) -> Option<i64> {
    let (date, time) = text.trim_end_matches('Z').split_once('T')?;
    days(date)?.checked_mul(MICROS_PER_DAY)?.checked_add(micros(time)?)
}

/// Since 2000-01-01. A year that is counted from March ends on its leap day.
fn days(date: &str) -> Option<i64> {
    let mut parts = date.rsplitn(3, '-').map(|part| part.parse::<i32>().ok().map(i64::from));
    let (day, month, year) = (parts.next()??, parts.next()??, parts.next()??);
    let (month, year) = ((month + 9) % 12, year - 2000 - i64::from(month <= 2));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    Some(365 * year + leap_days + (153 * month + 2) / 5 + day + 59)
}

fn micros(time: &str) -> Option<i64> {
    let (clock, fraction) = time.split_once('.').unwrap_or((time, ""));
    let parts = clock.split(':').zip([3_600_000_000, 60_000_000, 1_000_000]);
    let whole: Option<i64> = parts.map(|(part, unit)| Some(i64::from(part.parse::<u8>().ok()?) * unit)).sum();
    Some(whole? + format!("{fraction:0<6.6}").parse::<i64>().ok()?)
}
