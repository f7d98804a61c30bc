//! The protocol's JSON into values. The product leaves this to Postgres's input functions.

use std::str::FromStr;

use serde_json::value::RawValue;
use shiprel::Value;
use shiprel::manifest::Type;

const MICROS_PER_DAY: i64 = 86_400_000_000;

pub fn value(ty: &Type, json: &str) -> Value {
    let bare = json.trim_matches('"');
    match ty {
        _ if json == "null" => Value::Null,
        Type::Json | Type::Jsonb => Value::Text(json.into()),
        Type::Array(element) => {
            let items: Vec<&RawValue> = serde_json::from_str(json).expect("an array");
            let is_nested = |item: &str| item.starts_with('[') && !matches!(**element, Type::Json | Type::Jsonb);
            let item = |item: &str| value(if is_nested(item) { ty } else { element }, item);
            Value::Array(items.iter().map(|json| item(json.get())).collect())
        }
        Type::Bool => Value::Bool(read(bare)),
        Type::SmallInt | Type::Int => Value::Int(read(bare)),
        Type::BigInt => Value::BigInt(read(bare)),
        Type::Real => Value::Real(read(bare)),
        Type::Float => Value::Float(read(bare)),
        Type::Numeric(_) => Value::Numeric(bare.into()),
        Type::Uuid => Value::Uuid(read::<uuid::Uuid>(bare).into_bytes()),
        Type::Bytes => Value::Bytes(const_hex::decode(&bare[r"\\x".len()..]).expect("hex digits").into()),
        Type::Date => Value::Date(finite(bare, days).clamp(i32::MIN.into(), i32::MAX.into()) as i32),
        Type::Time => Value::Time(micros(bare)),
        Type::Timestamp => Value::Timestamp(finite(bare, moment)),
        Type::TimestampTz => Value::TimestampTz(finite(bare.trim_end_matches('Z'), moment)),
        Type::Text(_) | Type::Interval | Type::Citext | Type::Enum { .. } | Type::Other(_) => {
            Value::Text(serde_json::from_str(json).expect("a string"))
        }
    }
}

fn read<T: FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("cannot read {text}"))
}

fn finite(text: &str, count: fn(&str) -> i64) -> i64 {
    match text {
        "infinity" => i64::MAX,
        "-infinity" => i64::MIN,
        _ => count(text),
    }
}

fn moment(text: &str) -> i64 {
    let (date, time) = text.split_once('T').expect("a timestamp");
    days(date) * MICROS_PER_DAY + micros(time)
}

/// Since 2000-01-01. A year that is counted from March ends on its leap day.
fn days(date: &str) -> i64 {
    let parts: Vec<i64> = date.rsplitn(3, '-').map(read).collect();
    let (day, month, year) = (parts[0], (parts[1] + 9) % 12, parts[2] - 2000 - i64::from(parts[1] <= 2));
    365 * year + year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400) + (153 * month + 2) / 5 + day + 59
}

fn micros(time: &str) -> i64 {
    let parts = time.split([':', '.']).map(read::<i64>);
    parts.zip([3_600_000_000, 60_000_000, 1_000_000, 1]).map(|(part, unit)| part * unit).sum()
}
