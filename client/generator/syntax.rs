//! The pieces of JavaScript syntax that hold names and values. No text gets into code another way.

use shiprel::Value;
use shiprel::value::json;

const LINE_WIDTH: usize = 88;

/// A string literal that is also safe inside a `<script>` element.
pub fn string(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    json.replace('<', "\\u003c").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

pub fn strings(texts: &[String]) -> String {
    list(texts.iter().map(|text| string(text)))
}

/// A property's name in a type.
pub fn name(text: &str) -> String {
    if is_identifier(text) { text.into() } else { string(text) }
}

/// A property of an object literal, where a plain `__proto__` would set the prototype instead.
pub fn property(key: &str, value: &str) -> String {
    if key == "__proto__" { format!("[{}]: {value}", string(key)) } else { format!("{}: {value}", name(key)) }
}

pub fn member(object: &str, key: &str) -> String {
    if is_identifier(key) { format!("{object}.{key}") } else { format!("{object}[{}]", string(key)) }
}

pub fn object(properties: impl IntoIterator<Item = String>) -> String {
    enclose(["{", " ", "}"], ",", properties)
}

pub fn object_type(members: impl IntoIterator<Item = String>) -> String {
    enclose(["{", " ", "}"], ";", members)
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    enclose(["[", "", "]"], ",", items)
}

pub fn call(function: &str, arguments: impl IntoIterator<Item = String>) -> String {
    function.to_owned() + &enclose(["(", "", ")"], ",", arguments)
}

/// `value` as the runtime holds it.
pub fn literal(value: &Value) -> String {
    match value {
        Value::BigInt(value) => format!("{value}n"),
        Value::Real(_) | Value::Float(_) => wire_json(value).replace('"', ""),
        Value::Text(text) => string(text),
        Value::Bytes(bytes) => call("Uint8Array.of", bytes.iter().map(u8::to_string)),
        Value::Array(items) => list(items.iter().map(literal)),
        _ => wire_json(value),
    }
}

fn wire_json(value: &Value) -> String {
    let mut json = Vec::new();
    json::write_value(&mut json, value);
    String::from_utf8_lossy(&json).into_owned()
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// Puts `items` on one line if they fit, and otherwise on one line each.
fn enclose([open, pad, close]: [&str; 3], separator: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    let line = items.join(&format!("{separator} "));
    if items.is_empty() {
        format!("{open}{close}")
    } else if line.len() <= LINE_WIDTH && !line.contains('\n') {
        format!("{open}{pad}{line}{pad}{close}")
    } else {
        let lines: String = items.iter().map(|item| format!("  {}{separator}\n", item.replace('\n', "\n  "))).collect();
        format!("{open}\n{lines}{close}")
    }
}

pub fn flag(name: &str, is_set: bool) -> Option<String> {
    is_set.then(|| property(name, "true"))
}

/// The statement that imports `name` from a module of the runtime.
pub fn import(name: &str, module: &str) -> String {
    format!("import {{ {name} }} from \"./runtime/{module}.js\";\n")
}
