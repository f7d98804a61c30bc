//! What a client is told of a token that does not hold.

use shiprel::protocol::messages::{ApiError, ErrorCode};

pub fn wrong_signature() -> ApiError {
    bad("has a wrong signature")
}

pub fn bad(why: &str) -> ApiError {
    ErrorCode::BadToken.because(format!("the token {why}"))
}
