//! Reads a request's caller and its body, within the caller's quota.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, HeaderName};
use axum::http::request::Parts;
use http_body_util::BodyExt;
use shiprel::protocol::messages::{ApiError, ErrorCode};

use super::node::Node;
use super::response::ErrorResponse;
use super::server::Connection;
use crate::engine::{Account, Admitted, Caller, Charge, fields};

const MAX_BODY_BYTES: usize = 8 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// Carries the token of a share link.
pub const SHARE: HeaderName = HeaderName::from_static("ship-share");

impl FromRequestParts<Arc<Node>> for Admitted {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, ErrorResponse> {
        let text = |name| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default().trim());
        let share = text(SHARE).map(|share| fields::checked_name("Ship-Share", share.to_owned())).transpose()?;
        let caller = match (text(AUTHORIZATION).map(|value| value.split_once(' ')), share) {
            (Some(Some((scheme, token))), share) if scheme.eq_ignore_ascii_case("bearer") => {
                node.verifier.verify(token.trim(), share).await?
            }
            (None, Some(share)) => Caller::guest(share),
            _ => {
                return Err(ErrorCode::BadToken
                    .because("the request needs a header \"Authorization: Bearer <token>\"")
                    .into());
            }
        };
        let admitted = Self::new(caller, &node.quotas)?;
        parts.extensions.get::<Arc<Connection>>().expect("the server adds it").assign(admitted.account())?;
        Ok(admitted)
    }
}

/// Gives what `parse` makes of a body, and a charge for that and one more copy.
pub async fn read<T>(
    body: Body,
    account: &Account,
    parse: impl FnOnce(&[u8]) -> Result<T, ApiError>,
) -> Result<(T, Charge), ApiError> {
    let late =
        |_| ErrorCode::Unavailable.because(format!("the body did not arrive within {} s", BODY_TIMEOUT.as_secs()));
    let (bytes, charge) = tokio::time::timeout(BODY_TIMEOUT, collect(body, account)).await.map_err(late)??;
    Ok((parse(&bytes)?, charge))
}

/// A body that there is no room for is still read to its end, or its sender might not get the refusal.
async fn collect(mut body: Body, account: &Account) -> Result<(Vec<u8>, Charge), ApiError> {
    let announced_bytes = body.size_hint().lower().min(MAX_BODY_BYTES as u64) as usize;
    let mut kept = account.charge(2 * announced_bytes).map(|charge| (Vec::with_capacity(announced_bytes), charge));
    let mut size_bytes = 0;
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|error| ErrorCode::BadRequest.because(format!("the body could not be read: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        size_bytes += data.len();
        if size_bytes > MAX_BODY_BYTES {
            return Err(
                ErrorCode::TooLarge.because(format!("a request's body has at most {} MB", MAX_BODY_BYTES >> 20))
            );
        }
        kept = kept.and_then(|(mut bytes, mut charge)| {
            charge.resize(2 * size_bytes.max(announced_bytes))?;
            bytes.extend_from_slice(&data);
            Ok((bytes, charge))
        });
    }
    kept
}
