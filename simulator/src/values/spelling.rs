//! Values as an app holds them, in JSON.

use shiprel::Value;
use shiprel::model::{Relation, cells};
use shiprel::value::json;

/// A `bigint`, a float and bytes have no JSON of their own, so each is an object whose one member names it.
pub fn value(out: &mut Vec<u8>, value: &Value) {
    let tag = match value {
        Value::BigInt(_) => "bigint",
        Value::Real(_) | Value::Float(_) => "float",
        Value::Bytes(_) => "bytes",
        Value::Array(items) => {
            out.push(b'[');
            for (at, item) in items.iter().enumerate() {
                out.extend((at > 0).then_some(b','));
                self::value(out, item);
            }
            return out.push(b']');
        }
        _ => return json::write_value(out, value),
    };
    out.extend(format!("{{\"{tag}\":").bytes());
    json::write_value(out, value);
    out.push(b'}');
}

pub fn object<'a>(members: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    let mut out = vec![b'{'];
    for (at, (name, member)) in members.into_iter().enumerate() {
        out.extend((at > 0).then_some(b','));
        serde_json::to_writer(&mut out, name).expect("a Vec takes any write");
        out.push(b':');
        value(&mut out, member);
    }
    out.push(b'}');
    String::from_utf8(out).expect("JSON is UTF-8")
}

/// These columns of a row, as an object.
pub fn row(relation: &Relation, row: &[Value], columns: &[usize]) -> String {
    object(columns.iter().map(|at| &relation.columns[*at].name).zip(cells(row, columns)))
}
