//! An op as JSON: a list in which `5` keeps, `-5` deletes, `"text"` inserts, and `[5, marks]` or `["text", marks]` marks.

use std::fmt;
use std::rc::Rc;
use std::str::FromStr;

use serde_json::{Value, json};

use super::{Part, TextOp, Verb};

const MAX_MARKS: usize = 32;
const MAX_NAME_BYTES: usize = 32;
const MAX_VALUE_BYTES: usize = 4096;

impl FromStr for TextOp {
    /// It quotes none of the text.
    type Err = String;

    /// Reads a client's op.
    fn from_str(json: &str) -> Result<Self, String> {
        let op = Self::stored(json)?;
        let is_modest = op.0.iter().all(|part| part.marks.len() <= MAX_MARKS);
        is_modest.then_some(op).ok_or_else(|| format!("a part has at most {MAX_MARKS} marks"))
    }
}

impl TextOp {
    /// Reads one that may have the marks of many.
    pub fn stored(json: &str) -> Result<Self, String> {
        let parts: Vec<Value> = serde_json::from_str(json).map_err(|_| "it is not a JSON list of whole characters")?;
        parts.iter().map(part).collect()
    }
}

fn part(json: &Value) -> Result<Part, String> {
    let (content, marks) = match json.as_array().map(Vec::as_slice) {
        Some([content, Value::Object(marks)]) => (content, Some(marks)),
        _ => (json, None),
    };
    let mut part = match (content.as_str(), content.as_i64().and_then(|size| i32::try_from(size).ok())) {
        (Some(text), _) if text.contains('\0') => return Err("text cannot hold a NUL character".to_owned()),
        (Some(text), _) => Part::insert(text),
        (_, Some(size @ 0..)) => Part::keep(size.unsigned_abs() as usize),
        (_, Some(size)) if marks.is_none() => Part::delete(size.unsigned_abs() as usize),
        _ => return Err("a part must be a count or a string, alone or with marks".to_owned()),
    };
    for (name, value) in marks.into_iter().flatten() {
        let is_name = name.len() <= MAX_NAME_BYTES
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if !is_name {
            return Err(format!("a mark's name has up to {MAX_NAME_BYTES} lower-case letters, digits and underscores"));
        }
        let is_text = value.as_str().is_some_and(|text| text.len() <= MAX_VALUE_BYTES);
        if !(is_text || *value == true || (value.is_null() && part.verb == Verb::Keep)) {
            return Err(format!("mark \"{name}\" must be true, or a string of up to {MAX_VALUE_BYTES} bytes"));
        }
        Rc::make_mut(&mut part.marks).insert(name.clone(), value.clone());
    }
    Ok(part)
}

impl fmt::Display for TextOp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |Part { verb, size, text, marks }: &Part| {
            let content = match verb {
                Verb::Keep => json!(size),
                Verb::Delete => json!(-size.cast_signed()),
                Verb::Insert => json!(text),
            };
            if marks.is_empty() { content } else { json!([content, **marks]) }
        };
        self.0.iter().map(part).collect::<Value>().fmt(out)
    }
}
