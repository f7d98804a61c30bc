//! The names of a stream, within its node and for its client.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(pub u64);

/// A stream, and the number of one of its queries.
pub type Member = (StreamId, usize);

/// A stream and its secret.
#[derive(Clone, Copy)]
pub struct StreamName(pub StreamId, pub u128);

impl StreamName {
    pub fn parse(text: &str) -> Option<Self> {
        let (id, secret) = text.split_once('-')?;
        Some(Self(StreamId(u64::from_str_radix(id, 16).ok()?), u128::from_str_radix(secret, 16).ok()?))
    }
}

impl fmt::Display for StreamName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:x}-{:x}", self.0.0, self.1)
    }
}
