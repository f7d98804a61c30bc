//! JSON responses, also those that take longer than a proxy lets a response be silent.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use shiprel::protocol::messages::ApiError;
use tokio::time::timeout;

use crate::engine::HEARTBEAT;

const SPACE: Bytes = Bytes::from_static(b" ");
pub const UNBUFFERED: (HeaderName, &str) = (HeaderName::from_static("x-accel-buffering"), "no");

/// A late answer begins with spaces. Its status has gone by then, so an error shows only in its body.
pub async fn with_heartbeat(work: impl Future<Output = Result<Bytes, ApiError>> + Send + 'static) -> Response {
    let mut work = Box::pin(work);
    if let Ok(outcome) = timeout(HEARTBEAT, &mut work).await {
        return outcome.map(json).map_err(ErrorResponse).into_response();
    }
    let rest = stream::unfold(Some(work), |work| async {
        let mut work = work?;
        Some(match timeout(HEARTBEAT, &mut work).await {
            Ok(outcome) => (outcome.unwrap_or_else(|error| error.to_json().into()), None),
            Err(_) => (SPACE, Some(work)),
        })
    });
    let body = Body::from_stream(stream::iter([SPACE]).chain(rest).map(Ok::<_, Infallible>));
    ([UNBUFFERED], json(body)).into_response()
}

pub fn json(body: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")], body.into()).into_response()
}

pub struct ErrorResponse(ApiError);

impl From<ApiError> for ErrorResponse {
    fn from(error: ApiError) -> Self {
        Self(error)
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.code.status()).expect("every code has a status of HTTP");
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, json(self.0.to_json())).into_response()
    }
}
