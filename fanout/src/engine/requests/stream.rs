//! A request for a new stream, or for a replay.

use shiprel::protocol::messages::{ApiError, DeltasRequest, ErrorCode, StreamRequest};

use super::fields;
use super::queries::{CheckedQuery, admit_queries, checked_queries};
use crate::engine::limits::caller::Admitted;
use crate::engine::output::subscriber::Request;
use crate::engine::position::Cursor;
use crate::engine::resync::held::Held;

/// A checked `POST /v1/stream` or `GET /v1/deltas`.
pub struct CheckedStream {
    client: Option<String>,
    after: Option<Cursor>,
    pub corrections: u64,
    queries: Vec<CheckedQuery>,
    follows: bool,
}

/// A stream that [`Engine::open`](crate::engine::Engine::open) can take.
pub struct NewStream {
    pub request: Request,
    pub held: Vec<Held>,
    pub after: Option<Cursor>,
}

impl CheckedStream {
    pub fn parse(body: &[u8]) -> Result<Self, ApiError> {
        Self::new(fields::parse("the body", body)?, true)
    }

    pub fn of_replay(DeltasRequest { after, queries }: DeltasRequest) -> Result<Self, ApiError> {
        let queries = fields::parse("\"queries\"", queries.as_bytes())?;
        let checked = Self::new(StreamRequest { client: None, after: Some(after), corrections: 0, queries }, false)?;
        if checked.queries.iter().any(|query| query.tag.is_none()) {
            return Err(ErrorCode::BadRequest.because("every query of a replay needs its \"tag\""));
        }
        Ok(checked)
    }

    /// Counts its queries against the caller's quota. Nobody must be able to guess `secret`.
    pub fn admit(
        self,
        caller: Admitted,
        secret: u128,
        close_socket: impl Fn() + Send + Sync + 'static,
    ) -> Result<NewStream, ApiError> {
        let Self { client, after, queries, follows, .. } = self;
        let (client, held) = (client.filter(|_| !caller.is_guest()), admit_queries(0, queries, &caller.permit)?);
        let request = Request { caller, client, secret, follows, close_socket: Box::new(close_socket) };
        Ok(NewStream { request, held, after })
    }

    fn new(
        StreamRequest { client, after, corrections, queries }: StreamRequest,
        follows: bool,
    ) -> Result<Self, ApiError> {
        let cursor = |text: String| {
            Cursor::parse(&text).ok_or_else(|| ErrorCode::BadRequest.because("\"after\" is not a cursor"))
        };
        let queries = checked_queries(queries)?;
        if queries.iter().any(|query| query.replaces.is_some()) {
            return Err(ErrorCode::BadRequest.because("only a query that is added to a stream \"replaces\" another"));
        }
        Ok(Self {
            after: after.map(cursor).transpose()?,
            client: client.map(|client| fields::checked_name("client", client)).transpose()?,
            corrections,
            queries,
            follows,
        })
    }
}
