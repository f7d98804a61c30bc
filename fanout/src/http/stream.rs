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
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;

use super::answer::UNBUFFERED;
use super::input;
use super::queries::{self, CheckedQuery, WantedQueries};
use super::server::Connection;
use crate::Node;
use crate::error::{ApiError, Code};
use crate::hub::{Hub, StreamId};
use crate::log::Cursor;
use crate::subscriber::{Request, Subscriber};
use crate::token::Admitted;

const EVENT_STREAM: (HeaderName, &str) = (header::CONTENT_TYPE, "text/event-stream");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted<'a> {
    client: Option<String>,
    after: Option<String>,
    /// How many of its predictions the client has seen corrected since its last request.
    #[serde(default)]
    corrections: u64,
    #[serde(borrow)]
    queries: WantedQueries<'a>,
}

pub struct Checked {
    client: Option<String>,
    after: Option<Cursor>,
    corrections: u64,
    queries: Vec<CheckedQuery>,
}

pub async fn stream(
    State(node): State<Arc<Node>>,
    Extension(connection): Extension<Arc<Connection>>,
    caller: Admitted,
    body: Body,
) -> Result<Response, ApiError> {
    let (wanted, _) = input::read(body, caller.account(), parse).await?;
    node.hub.metrics.count_corrections(&caller, wanted.corrections);
    let events = open(&node.hub, wanted, caller, &connection, true).await?;
    // Proxies must neither buffer nor compress it.
    let headers = [EVENT_STREAM, (header::CACHE_CONTROL, "no-store, no-transform"), UNBUFFERED];
    Ok((headers, Body::new(events)).into_response())
}

pub fn parse(body: &[u8]) -> Result<Checked, ApiError> {
    input::parse::<Wanted>("the body", body)?.checked()
}

impl Wanted<'_> {
    fn checked(self) -> Result<Checked, ApiError> {
        let cursor =
            |text: String| Cursor::parse(&text).ok_or_else(|| Code::BadRequest.because("\"after\" is not a cursor"));
        Ok(Checked {
            after: self.after.map(cursor).transpose()?,
            client: self.client.map(|client| input::checked_name("client", client)).transpose()?,
            corrections: self.corrections,
            queries: queries::checked(self.queries)?,
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    after: String,
    queries: String,
}

pub async fn deltas(
    State(node): State<Arc<Node>>,
    Extension(connection): Extension<Arc<Connection>>,
    caller: Admitted,
    headers: HeaderMap,
    replay: Result<Query<Replay>, QueryRejection>,
) -> Result<Response, ApiError> {
    let Query(Replay { after, queries }) = replay.map_err(|error| Code::BadRequest.because(error.body_text()))?;
    let queries = input::parse("\"queries\"", queries.as_bytes())?;
    let wanted = Wanted { client: None, after: Some(after), corrections: 0, queries }.checked()?;
    if wanted.queries.iter().any(|query| query.tag.is_none()) {
        return Err(Code::BadRequest.because("every query of a replay needs its \"tag\""));
    }
    let account = caller.account().clone();
    let Ok(events) = open(&node.hub, wanted, caller, &connection, false).await?.collect().await;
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

/// Queues the first join, and resolves when it has taken effect or a heartbeat is due.
async fn open(
    hub: &Arc<Hub>,
    Checked { client, after, queries, .. }: Checked,
    caller: Admitted,
    connection: &Connection,
    follows: bool,
) -> Result<Events, ApiError> {
    let (client, held) = (client.filter(|_| !caller.is_guest()), queries::held(0, queries, &caller.permit)?);
    let (answer, first_join) = oneshot::channel();
    let (secret, connection) = (uuid::Uuid::new_v4().as_u128(), connection.close.clone());
    let request = Request { caller, client, secret, follows, connection };
    let subscriber = Arc::new(Subscriber::new(request, hub.budget.shared.clone(), answer));
    let events = Events { id: hub.open(subscriber.clone(), held, after)?, hub: hub.clone(), subscriber, next: None };
    first_join.await.expect("`events` keeps the sender alive")?;
    Ok(events)
}

/// A stream's body. Dropping it is how the hub learns that the client has gone.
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
        self.hub.close(self.id);
    }
}
