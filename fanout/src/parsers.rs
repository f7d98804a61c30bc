//! What reads a client's text with no node at hand, for the fuzzer.

pub use crate::http::parse_request;
pub use crate::hub::StreamName;
pub use crate::log::{Cursor, Visibility};
pub use crate::presence::SeatId;
pub use crate::token::{Claims, Jwk, Jws};
