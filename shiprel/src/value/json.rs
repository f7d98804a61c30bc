//! Values as JSON. Clients hash these bytes, so they match what `JSON.stringify` would write.

use std::borrow::Cow;
use std::io::Write;

use super::MICROS_PER_DAY;
use crate::Value;

const INFALLIBLE: &str = "a Vec takes any write";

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
        Value::BigInt(value) => plain(out, itoa::Buffer::new().format(*value)),
        Value::Real(value) => float(out, (*value).into(), value),
        Value::Float(value) => float(out, *value, value),
        Value::Numeric(text) | Value::Text(text) => serde_json::to_writer(out, text.as_str()).expect(INFALLIBLE),
        Value::Uuid(bytes) => plain(out, uuid::Uuid::from_bytes(*bytes).hyphenated().encode_lower(&mut [0; 36])),
        Value::Date(i32::MAX) | Value::Timestamp(i64::MAX) | Value::TimestampTz(i64::MAX) => plain(out, "infinity"),
        Value::Date(i32::MIN) | Value::Timestamp(i64::MIN) | Value::TimestampTz(i64::MIN) => plain(out, "-infinity"),
        Value::Date(days) => quoted(out, |out| date(out, (*days).into())),
        Value::Time(micros) => quoted(out, |out| time(out, *micros)),
        Value::Timestamp(micros) => timestamp(out, *micros, ""),
        Value::TimestampTz(micros) => timestamp(out, *micros, "Z"),
        Value::Bytes(bytes) => quoted(out, |out| write!(out, "\\\\x{}", const_hex::encode(bytes)).expect(INFALLIBLE)),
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

/// What `write` writes must need no escapes.
fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

fn plain(out: &mut Vec<u8>, text: &str) {
    quoted(out, |out| out.extend_from_slice(text.as_bytes()));
}

fn float(out: &mut Vec<u8>, value: f64, shortest: impl std::fmt::Debug) {
    match value {
        f64::INFINITY => plain(out, "Infinity"),
        f64::NEG_INFINITY => plain(out, "-Infinity"),
        _ => quoted(out, |out| write!(out, "{shortest:?}").expect(INFALLIBLE)),
    }
}

fn timestamp(out: &mut Vec<u8>, micros: i64, zone: &str) {
    quoted(out, |out| {
        date(out, micros.div_euclid(MICROS_PER_DAY));
        out.push(b'T');
        time(out, micros.rem_euclid(MICROS_PER_DAY));
        out.extend_from_slice(zone.as_bytes());
    });
}

/// Takes days since 2000-01-01. Postgres's dates run far past the range of the date libraries.
fn date(out: &mut Vec<u8>, days: i64) {
    // Counted from 2000-03-01, each 400 years, century, 4 years and year ends on its leap day.
    let days = days - 60;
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
        1..=9999 => digits::<4>(out, "", year),
        _ => write!(out, "{year:+07}").expect(INFALLIBLE),
    }
    digits::<2>(out, "-", month);
    digits::<2>(out, "-", day);
}

/// Takes microseconds since midnight.
fn time(out: &mut Vec<u8>, micros: i64) {
    let seconds = micros / 1_000_000;
    digits::<2>(out, "", seconds / 3600);
    digits::<2>(out, ":", seconds / 60 % 60);
    digits::<2>(out, ":", seconds % 60);
    digits::<6>(out, ".", micros % 1_000_000);
}

/// With leading zeros. `write!` takes several times as long.
fn digits<const COUNT: usize>(out: &mut Vec<u8>, before: &str, number: i64) {
    let digit = |at| b'0' + (number / 10_i64.pow((COUNT - 1 - at) as u32)).rem_euclid(10) as u8;
    out.extend_from_slice(before.as_bytes());
    out.extend_from_slice(&std::array::from_fn::<_, COUNT, _>(digit));
}
