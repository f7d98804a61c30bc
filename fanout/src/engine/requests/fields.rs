//! Checks the parts that requests have in common.

use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::protocol::messages::{ApiError, ErrorCode};
use shiprel::protocol::rpc::Call;

const MAX_NAME_BYTES: usize = 512;

/// `what` names the text in an error.
pub fn parse<'a, T: Deserialize<'a>>(what: &str, json: &'a [u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)).map_err(|error| {
        ErrorCode::BadRequest.because(format!("{what} is not the JSON that this endpoint takes: {error}"))
    })
}

/// The arguments stay as they were sent. Postgres reads them, so one bad value fails one call.
pub fn call(name: String, args: Option<&RawValue>) -> Result<Call, ApiError> {
    Ok(Call { name: checked_name("name", name)?, args: args.map_or("{}", RawValue::get).to_owned() })
}

pub fn checked_name(field: &str, name: String) -> Result<String, ApiError> {
    checked_text(field, name, MAX_NAME_BYTES)
}

pub fn checked_text(field: &str, text: String, most_bytes: usize) -> Result<String, ApiError> {
    if text.is_empty() || text.len() > most_bytes || text.contains('\0') {
        return Err(ErrorCode::BadRequest.because(format!("\"{field}\" must have 1 to {most_bytes} bytes, and no NUL")));
    }
    Ok(text)
}
