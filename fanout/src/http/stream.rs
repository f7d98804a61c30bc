//! `POST /v1/stream` and `GET /v1/deltas`.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use hyper::body::Frame;
use sha2::{Digest, Sha256};
use shiprel::protocol::messages::{ApiError, DeltasRequest, ErrorCode};

use super::input;
use super::node::Node;
use super::response::{ErrorResponse, UNBUFFERED};
use super::server::Connection;
use crate::engine::{Admitted, CheckedStream, StreamId, Subscriber};
use crate::hub::Hub;

const EVENT_STREAM: (HeaderName, &str) = (header::CONTENT_TYPE, "text/event-stream");

pub async fn stream(
    State(node): State<Arc<Node>>,
    Extension(connection): Extension<Arc<Connection>>,
    caller: Admitted,
    body: Body,
) -> Result<Response, ErrorResponse> {
    let (wanted, _) = input::read(body, caller.account(), CheckedStream::parse).await?;
    node.hub.metrics.count_corrections(&caller, wanted.corrections);
    let events = open(&node.hub, wanted, caller, &connection).await?;
    // Proxies must neither buffer nor compress it.
    let headers = [EVENT_STREAM, (header::CACHE_CONTROL, "no-store, no-transform"), UNBUFFERED];
    Ok((headers, Body::new(events)).into_response())
}

pub async fn deltas(
    State(node): State<Arc<Node>>,
    Extension(connection): Extension<Arc<Connection>>,
    caller: Admitted,
    headers: HeaderMap,
    replay: Result<Query<DeltasRequest>, QueryRejection>,
) -> Result<Response, ErrorResponse> {
    let Query(replay) = replay.map_err(|error| ErrorCode::BadRequest.because(error.body_text()))?;
    let wanted = CheckedStream::of_replay(replay)?;
    let account = caller.account().clone();
    let Ok(events) = open(&node.hub, wanted, caller, &connection).await?.collect().await;
    let body = account.hold(events.to_bytes());
    let etag = format!("\"{}\"", const_hex::encode(&Sha256::digest(&body)[..16]));
    let caching = [
        (header::CACHE_CONTROL, "private, no-cache"),
        (header::VARY, "Authorization, Ship-Share"),
        (header::ETAG, &etag),
    ];
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| known == &etag) {
        return Ok((StatusCode::NOT_MODIFIED, caching).into_response());
    }
    Ok(([EVENT_STREAM], caching, body).into_response())
}

/// Queues the first resync, and resolves when it has taken effect or a heartbeat is due.
async fn open(
    hub: &Arc<Hub>,
    wanted: CheckedStream,
    caller: Admitted,
    connection: &Connection,
) -> Result<Events, ApiError> {
    let close = connection.close.clone();
    let stream = wanted.admit(caller, uuid::Uuid::new_v4().as_u128(), move || close.cancel())?;
    let (id, subscriber) = hub.engine().open(stream)?;
    let events = Events { id, hub: hub.clone(), subscriber, next: None };
    std::future::poll_fn(|context| events.subscriber.poll_status(context)).await?;
    Ok(events)
}

/// A stream's body. Dropping it is how the engine learns that the client has gone.
struct Events {
    id: StreamId,
    hub: Arc<Hub>,
    subscriber: Arc<Subscriber>,
    next: Option<Bytes>,
}

impl hyper::body::Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Self { subscriber, next, .. } = self.get_mut();
        subscriber.outbox.poll_next(next, context).map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.subscriber.outbox.discard();
        self.hub.engine().close(self.id);
    }
}
