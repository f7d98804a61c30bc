//! Values as JSON. Clients hash these bytes, so they match what `JSON.stringify` would write.

use std::borrow::Cow;
use std::io::Write;

use super::MICROS_PER_DAY;
use crate::Value;

/// Writes `values` as one JSON array.
pub fn write_array<'a>(out: &mut Vec<u8>, values: impl IntoIterator<Item = &'a Value>) {
    out.push(b'[');
    for (index, value) in values.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_value(out, value);
    }
    out.push(b']');
}

pub fn array_text<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut json = Vec::new();
    write_array(&mut json, values);
    String::from_utf8(json).expect("JSON is UTF-8")
}

/// Whether the JSON of `values` is sure to be over `limit_bytes`. Escapes can make it six times their size.
pub fn exceeds(values: &[Value], limit_bytes: usize) -> bool {
    fn least_bytes(value: &Value) -> usize {
        let escaped = |byte| if matches!(byte, 0..=7 | 11 | 14..=31) { 6 } else { 1 };
        match value {
            Value::Numeric(text) | Value::Text(text) => text.bytes().map(escaped).sum(),
            Value::Bytes(bytes) => 2 * bytes.len(),
            Value::Array(items) => items.iter().map(least_bytes).sum(),
            _ => 1,
        }
    }
    6 * values.iter().map(Value::size_bytes).sum::<usize>() > limit_bytes
        && values.iter().map(least_bytes).sum::<usize>() > limit_bytes
}

/// One value, for a larger JSON document.
pub fn json(value: &Value) -> serde_json::Value {
    let mut text = Vec::new();
    write_value(&mut text, value);
    serde_json::from_slice(&text).expect("it is JSON, with no number too large")
}

pub fn write_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        Value::Int(value) => out.extend_from_slice(itoa::Buffer::new().format(*value).as_bytes()),
        Value::BigInt(value) => quoted(out, itoa::Buffer::new().format(*value)),
        Value::Real(value) => float(out, (*value).into(), value),
        Value::Float(value) => float(out, *value, value),
        Value::Numeric(text) | Value::Text(text) => {
            serde_json::to_writer(out, text.as_str()).expect("a Vec takes any write")
        }
        Value::Uuid(bytes) => quoted(out, uuid::Uuid::from_bytes(*bytes).hyphenated().encode_lower(&mut [0; 36])),
        Value::Date(i32::MAX) | Value::Timestamp(i64::MAX) | Value::TimestampTz(i64::MAX) => quoted(out, "infinity"),
        Value::Date(i32::MIN) | Value::Timestamp(i64::MIN) | Value::TimestampTz(i64::MIN) => quoted(out, "-infinity"),
        Value::Date(days) => quoted(out, Date((*days).into())),
        Value::Time(micros) => quoted(out, Time(*micros)),
        Value::Timestamp(micros) => timestamp(out, *micros, ""),
        Value::TimestampTz(micros) => timestamp(out, *micros, "Z"),
        Value::Bytes(bytes) => quoted(out, format_args!("\\\\x{}", const_hex::encode(bytes))),
        Value::Array(items) => write_array(out, items),
    }
}

/// Respells a date or timestamp with a signed year, which Postgres does not read, as it does.
pub fn postgres_date_text(text: &str) -> Cow<'_, str> {
    let respell = || {
        let digits = text.strip_prefix(['+', '-'])?.find('-')?;
        let (year, rest) = text.split_at(digits + 1);
        let year: i64 = year.parse().ok()?;
        Some(if year > 0 { format!("{year:04}{rest}") } else { format!("{:04}{rest} BC", year.abs_diff(1)) })
    };
    respell().map_or(Cow::Borrowed(text), Cow::Owned)
}

/// `text` must need no escapes.
fn quoted(out: &mut Vec<u8>, text: impl std::fmt::Display) {
    write!(out, "\"{text}\"").expect("a Vec takes any write");
}

fn float(out: &mut Vec<u8>, value: f64, shortest: impl std::fmt::Debug) {
    match value {
        f64::INFINITY => quoted(out, "Infinity"),
        f64::NEG_INFINITY => quoted(out, "-Infinity"),
        _ => quoted(out, format_args!("{shortest:?}")),
    }
}

fn timestamp(out: &mut Vec<u8>, micros: i64, zone: &str) {
    let (date, time) = (Date(micros.div_euclid(MICROS_PER_DAY)), Time(micros.rem_euclid(MICROS_PER_DAY)));
    quoted(out, format_args!("{date}T{time}{zone}"));
}

/// Days since 2000-01-01. Postgres's dates run far past the range of the date libraries.
struct Date(i64);

impl std::fmt::Display for Date {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Counted from 2000-03-01, each 400 years, century, 4 years and year ends on its leap day.
        let days = self.0 - 60;
        let (cycles, days) = (days.div_euclid(146_097), days.rem_euclid(146_097));
        let centuries = (days / 36_524).min(3);
        let days = days - centuries * 36_524;
        let (olympiads, days) = (days / 1_461, days % 1_461);
        let years = (days / 365).min(3);
        let days = days - years * 365;
        let months = (5 * days + 2) / 153;
        let day = days - (153 * months + 2) / 5 + 1;
        let month = (months + 2) % 12 + 1;
        let year = 2000 + cycles * 400 + centuries * 100 + olympiads * 4 + years + i64::from(month <= 2);
        match year {
            1..=9999 => write!(out, "{year:04}-{month:02}-{day:02}"),
            _ => write!(out, "{year:+07}-{month:02}-{day:02}"),
        }
    }
}

/// Microseconds since midnight.
struct Time(i64);

impl std::fmt::Display for Time {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (seconds, micros) = (self.0 / 1_000_000, self.0 % 1_000_000);
        write!(out, "{:02}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }
}
