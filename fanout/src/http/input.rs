//! Checks what a request carries, once, at the edge.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, HeaderName};
use axum::http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::rpc::Call;

use crate::Node;
use crate::error::{ApiError, Code};
use crate::token::Caller;

const MAX_BODY_BYTES: usize = 8 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_NAME_BYTES: usize = 512;

/// Carries the token of a share link.
pub const SHARE: HeaderName = HeaderName::from_static("ship-share");

impl FromRequestParts<Arc<Node>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, ApiError> {
        let text = |name| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default().trim());
        let share = text(SHARE).map(|share| checked_name("Ship-Share", share.to_owned())).transpose()?;
        match (text(AUTHORIZATION).map(|value| value.split_once(' ')), share) {
            (Some(Some((scheme, token))), share) if scheme.eq_ignore_ascii_case("bearer") => {
                let mut caller = node.verifier.verify(token.trim(), share).await?;
                caller.permit = Some(node.quotas.admit(&caller.identity.user)?);
                Ok(caller)
            }
            (None, Some(share)) => Ok(Caller::guest(share)),
            _ => Err(Code::BadToken.because("the request needs a header \"Authorization: Bearer <token>\"")),
        }
    }
}

pub async fn read(body: Body) -> Result<Bytes, ApiError> {
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            Err(Code::TooLarge.because(format!("a request's body has at most {} MB", MAX_BODY_BYTES >> 20)))
        }
        Ok(Err(error)) => Err(Code::BadRequest.because(format!("the body could not be read: {error}"))),
        Err(_) => {
            Err(Code::Unavailable.because(format!("the body did not arrive within {} s", BODY_TIMEOUT.as_secs())))
        }
    }
}

/// `what` names the text in an error.
pub fn parse<'a, T: Deserialize<'a>>(what: &str, json: &'a [u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
        .map_err(|error| Code::BadRequest.because(format!("{what} is not the JSON that this endpoint takes: {error}")))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PostedCall<'a> {
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

impl PostedCall<'_> {
    pub fn checked(self) -> Result<Call, ApiError> {
        call(self.name, self.args)
    }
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
        return Err(Code::BadRequest.because(format!("\"{field}\" must have 1 to {most_bytes} bytes, and no NUL")));
    }
    Ok(text)
}

pub fn at_most(limit: usize, what: &str, count: usize) -> Result<(), ApiError> {
    if count > limit {
        return Err(Code::TooLarge.because(format!("a request has at most {limit} {what}, and this one has {count}")));
    }
    Ok(())
}
