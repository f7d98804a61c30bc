//! An op as JSON: a list in which `5` keeps, `-5` deletes, `"text"` inserts, and `[5, marks]` or `["text", marks]` marks.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::rc::Rc;
use std::str::FromStr;

use serde::Deserializer;
use serde::de::{SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{MAX_WEIGHT, Part, TextOp, TooLarge, Verb};

const MAX_CLIENT_BYTES: usize = 8 << 20;
/// Enough for the longest document, were each character escaped.
const MAX_STORED_BYTES: usize = 25 << 20;
/// The JSON of one part's marks.
const MAX_MARKS_BYTES: usize = 1 << 20;
const MAX_MARKS: usize = 32;
const MAX_NAME_BYTES: usize = 32;
const MAX_VALUE_BYTES: usize = 4096;

impl FromStr for TextOp {
    /// It quotes none of the text.
    type Err = String;

    /// Reads a client's op.
    fn from_str(json: &str) -> Result<Self, String> {
        if json.len() > MAX_CLIENT_BYTES {
            return Err(format!("it has over {} MB", MAX_CLIENT_BYTES >> 20));
        }
        let op = Self::stored(json)?;
        let is_modest = op.parts.iter().all(|part| part.marks.len() <= MAX_MARKS);
        is_modest.then_some(op).ok_or_else(|| format!("a part has at most {MAX_MARKS} marks"))
    }
}

impl TextOp {
    /// Reads one that may have the marks of many.
    pub fn stored(json: &str) -> Result<Self, String> {
        let mut input = serde_json::Deserializer::from_str(json);
        let mut why = NOT_A_LIST.to_owned();
        input.deserialize_seq(Parts(&mut why)).and_then(|op| input.end().map(|()| op)).map_err(|_| why)
    }

    /// The same text as `to_string` gives, unless that is too long to store.
    pub fn json(&self) -> Result<String, TooLarge> {
        struct Limited(String);
        impl Write for Limited {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                if self.0.len() + text.len() > MAX_STORED_BYTES { Err(fmt::Error) } else { self.0.write_str(text) }
            }
        }
        let mut json = Limited(String::new());
        write!(json, "{self}").map(|()| json.0).map_err(|_| TooLarge)
    }
}

const NOT_A_LIST: &str = "it is not a JSON list of whole characters";
const NOT_A_PART: &str = "a part must be a count or a string, alone or with marks";

/// Reads one part at a time, and notes why it stops.
struct Parts<'a>(&'a mut String);

impl<'de> Visitor<'de> for Parts<'_> {
    type Value = TextOp;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<List: SeqAccess<'de>>(self, mut list: List) -> Result<TextOp, List::Error> {
        let mut op = TextOp::default();
        while let Some(json) = list.next_element()? {
            let too_large = |TooLarge| format!("its parts would take over {} MB", MAX_WEIGHT >> 20);
            if let Err(why) = part(json).and_then(|part| op.push(part).map_err(too_large)) {
                *self.0 = why;
                return Err(serde::de::Error::custom("a part is invalid"));
            }
        }
        Ok(op.trimmed())
    }
}

/// A list or an object is never built, since it takes many times its text.
fn scalar(json: &RawValue) -> Result<Value, String> {
    if json.get().starts_with(['[', '{']) {
        return Ok(Value::Array(Vec::new()));
    }
    serde_json::from_str(json.get()).map_err(|_| NOT_A_LIST.to_owned())
}

fn marks(json: &RawValue) -> Result<BTreeMap<String, &RawValue>, String> {
    if json.get().len() > MAX_MARKS_BYTES {
        return Err(format!("the marks of a part have over {} MB", MAX_MARKS_BYTES >> 20));
    }
    serde_json::from_str(json.get()).map_err(|_| NOT_A_PART.to_owned())
}

fn part(json: &RawValue) -> Result<Part, String> {
    let (content, marks) = if json.get().starts_with('[') {
        let (content, given) = serde_json::from_str(json.get()).map_err(|_| NOT_A_PART)?;
        (scalar(content)?, Some(marks(given)?))
    } else {
        (scalar(json)?, None)
    };
    let mut part = match (content.as_str(), content.as_i64().and_then(|size| i32::try_from(size).ok())) {
        (Some(text), _) if text.contains('\0') => return Err("text cannot hold a NUL character".to_owned()),
        (Some(text), _) => Part::insert(text),
        (_, Some(size @ 0..)) => Part::keep(size.unsigned_abs() as usize),
        (_, Some(size)) if marks.is_none() => Part::delete(size.unsigned_abs() as usize),
        _ => return Err(NOT_A_PART.to_owned()),
    };
    for (name, value) in marks.into_iter().flatten() {
        let is_name = name.len() <= MAX_NAME_BYTES
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if !is_name {
            return Err(format!("a mark's name has up to {MAX_NAME_BYTES} lower-case letters, digits and underscores"));
        }
        let value = scalar(value)?;
        let is_text = value.as_str().is_some_and(|text| text.len() <= MAX_VALUE_BYTES);
        if !(is_text || value == true || (value.is_null() && part.verb == Verb::Keep)) {
            return Err(format!("mark \"{name}\" must be true, or a string of up to {MAX_VALUE_BYTES} bytes"));
        }
        Rc::make_mut(&mut part.marks).insert(name, value);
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
        out.write_char('[')?;
        for (at, each) in self.parts.iter().enumerate() {
            write!(out, "{}{}", if at == 0 { "" } else { "," }, part(each))?;
        }
        out.write_char(']')
    }
}
