//! The binary encoding of everything that the extension hands to another process or stores.

use std::ops::RangeInclusive;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The first byte of every call between the extension and `ship`. Neither side stores these.
pub const CALL_FORMAT: u8 = 2;

/// The first byte of every new row of the log. Format 2 has one more kind of fact than format 1, and reads it as it is.
pub const LOG_FORMAT: u8 = 2;
const READABLE_LOG_FORMATS: RangeInclusive<u8> = 1..=LOG_FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error(
        "found format {found} where {expected} was expected: \
         run the same release of ship and the ship_sync extension"
    )]
    Version { found: u8, expected: u8 },
    #[error("the data is damaged: {0}")]
    Damaged(#[from] postcard::Error),
}

/// Encodes one argument or result of a call.
pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let mut bytes = vec![CALL_FORMAT];
    append(&mut bytes, value);
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    Ok(postcard::from_bytes(body(bytes, CALL_FORMAT..=CALL_FORMAT)?)?)
}

/// Adds one item to a sequence that runs to the end of its buffer.
pub fn append<T: Serialize>(buffer: impl std::io::Write, item: &T) {
    postcard::to_io(item, buffer).expect("our types have known lengths, and a buffer takes any write");
}

/// Reads the items that were appended after [`CALL_FORMAT`].
pub fn call_items<T: DeserializeOwned>(
    bytes: &[u8],
) -> Result<impl Iterator<Item = Result<T, FormatError>>, FormatError> {
    body(bytes, CALL_FORMAT..=CALL_FORMAT).map(items)
}

/// Reads the items that were appended after [`LOG_FORMAT`], or after an earlier one.
pub fn log_items<T: DeserializeOwned>(
    bytes: &[u8],
) -> Result<impl Iterator<Item = Result<T, FormatError>>, FormatError> {
    body(bytes, READABLE_LOG_FORMATS).map(items)
}

fn items<T: DeserializeOwned>(mut rest: &[u8]) -> impl Iterator<Item = Result<T, FormatError>> {
    std::iter::from_fn(move || {
        (!rest.is_empty()).then(|| {
            let (item, after) = postcard::take_from_bytes(std::mem::take(&mut rest))?;
            rest = after;
            Ok(item)
        })
    })
}

fn body(bytes: &[u8], formats: RangeInclusive<u8>) -> Result<&[u8], FormatError> {
    match bytes.split_first() {
        Some((found, body)) if formats.contains(found) => Ok(body),
        Some((&found, _)) => Err(FormatError::Version { found, expected: *formats.end() }),
        None => Err(postcard::Error::DeserializeUnexpectedEnd.into()),
    }
}
