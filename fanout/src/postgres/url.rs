//! The escapes in a URL.

/// A part of a URL, without its escapes.
pub fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
