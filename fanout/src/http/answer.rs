//! Answers that may take longer than a proxy lets a response be silent.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::http::HeaderName;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use crate::error::ApiError;
use crate::events::HEARTBEAT;

const SPACE: Bytes = Bytes::from_static(b" ");
pub const UNBUFFERED: (HeaderName, &str) = (HeaderName::from_static("x-accel-buffering"), "no");

/// A late answer begins with spaces. Its status has gone by then, so an error shows only in its body.
pub async fn with_heartbeat(work: impl Future<Output = Result<Bytes, ApiError>> + Send + 'static) -> Response {
    let mut work = Box::pin(work);
    if let Ok(outcome) = timeout(HEARTBEAT, &mut work).await {
        return outcome.map(super::json).into_response();
    }
    let rest = stream::unfold(Some(work), |work| async {
        let mut work = work?;
        Some(match timeout(HEARTBEAT, &mut work).await {
            Ok(outcome) => (outcome.unwrap_or_else(|error| error.to_json().into()), None),
            Err(_) => (SPACE, Some(work)),
        })
    });
    let body = Body::from_stream(stream::iter([SPACE]).chain(rest).map(Ok::<_, Infallible>));
    ([UNBUFFERED], super::json(body)).into_response()
}
