//! What reads a client's text with no node at hand, for the fuzzer.

pub use crate::auth::{Claims, Jwk, Jws};
pub use crate::engine::{Cursor, StreamName, Visibility};
pub use crate::http::parse_request;
pub use crate::presence::ParticipantId;
