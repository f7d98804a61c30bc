//! The JSON that a client and the fanout send each other. [`typescript`] gives the client the same types.
//!
//! The order of the fields is the order on the wire.

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
#[cfg(feature = "typescript")]
use ts_rs::TS;

use super::rpc::Progress;
use crate::log::fact::Outcome;

pub const MAX_QUERIES: usize = 1000;
pub const MAX_WRITES: usize = 512;
pub const MAX_PRESENCE_STATES: usize = 64;

/// A TypeScript module that exports a type for each message.
#[cfg(feature = "typescript")]
pub fn typescript() -> String {
    let config = ts_rs::Config::new().with_large_int("number");
    macro_rules! declarations {
        ($($name:ty),*) => {
            [$(format!("{}export {}\n", <$name>::docs().unwrap_or_default(), <$name>::decl(&config))),*]
        };
    }
    let requests = declarations![StreamRequest, QueryRequest, QueriesRequest, DeltasRequest, FetchRequest];
    let posts = declarations![MutateRequest, WriteRequest, PresenceRequest, PresenceState];
    let responses = declarations![Settlement, RefusedWrite, WriteResult, FetchResponse];
    let events = declarations![ScopeEvent, RowsEvent, StateEvent, ResultState, CommitEvent, PresenceEvent, Cell];
    let errors = declarations![ErrorBody, ApiError, ErrorCode];
    [&requests[..], &posts, &responses, &events, &errors].concat().join("\n").replace("Array<", "ReadonlyArray<")
}

/// The body of `POST /v1/stream`.
#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct StreamRequest<'a> {
    /// The stream also reports the outcome of this client's writes.
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub client: Option<String>,
    /// The cursor of the last commit that the client has.
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub after: Option<String>,
    /// How many of its predictions the client has seen corrected since its last request.
    #[serde(default)]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<u64>"))]
    pub corrections: u64,
    #[serde(borrow)]
    #[cfg_attr(feature = "typescript", ts(as = "Vec<QueryRequest>"))]
    pub queries: List<QueryRequest<'a>, MAX_QUERIES>,
}

/// A live query, and what the client holds of it.
#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct QueryRequest<'a> {
    pub name: String,
    #[serde(borrow)]
    #[cfg_attr(feature = "typescript", ts(optional, type = "Record<string, unknown>"))]
    pub args: Option<&'a RawValue>,
    /// Stands for the rows along this path of the query, and not for its own.
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub include: Option<String>,
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub tag: Option<String>,
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub hashes: Option<String>,
    /// In `POST /v1/queries`: the number of a query that this one ends, and whose rows it starts from.
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub replaces: Option<usize>,
}

/// The body of `POST /v1/queries`.
#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct QueriesRequest<'a> {
    pub stream: String,
    /// The number of the first query in `add`.
    pub first: u32,
    #[serde(borrow, default)]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<Vec<QueryRequest>>"))]
    pub add: List<QueryRequest<'a>, MAX_QUERIES>,
    #[serde(default)]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<Vec<usize>>"))]
    pub drop: List<usize, MAX_QUERIES>,
    #[serde(default)]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<u64>"))]
    pub corrections: u64,
}

/// The query string of `GET /v1/deltas`.
#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct DeltasRequest {
    pub after: String,
    /// The JSON of a list of `QueryRequest`.
    pub queries: String,
}

/// The body of `POST /v1/fetch`.
#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct FetchRequest<'a> {
    pub name: String,
    #[serde(borrow)]
    #[cfg_attr(feature = "typescript", ts(optional, type = "Record<string, unknown>"))]
    pub args: Option<&'a RawValue>,
}

/// The body of `POST /v1/mutate`.
#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct MutateRequest<'a> {
    pub client: String,
    /// The number of the first write.
    pub first: u64,
    /// The last `settled` that the client saw on its stream.
    #[serde(default)]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<u64>"))]
    pub acknowledged: u64,
    #[serde(borrow)]
    #[cfg_attr(feature = "typescript", ts(as = "Vec<WriteRequest>"))]
    pub writes: List<WriteRequest<'a>, MAX_WRITES>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct WriteRequest<'a> {
    pub name: String,
    #[serde(borrow)]
    #[cfg_attr(feature = "typescript", ts(optional, type = "Record<string, unknown>"))]
    pub args: Option<&'a RawValue>,
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub contract: Option<String>,
    #[cfg_attr(feature = "typescript", ts(optional, type = r#""accepted" | "request" | "server""#))]
    pub kind: Option<String>,
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub id: Option<String>,
    /// When it was made, in milliseconds since 1970.
    #[cfg_attr(feature = "typescript", ts(optional, type = "number"))]
    pub at: Option<i64>,
}

/// The body of `POST /v1/presence`: all that a client shows, in the rooms of one stream.
#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct PresenceRequest<'a> {
    /// As a `presence` event of the stream named it.
    pub seat: String,
    /// The `seat` of the stream that this one took over from.
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub previous: Option<String>,
    /// Of two requests, the one with the greater number counts.
    pub n: u64,
    #[serde(borrow)]
    #[cfg_attr(feature = "typescript", ts(as = "Vec<PresenceState>"))]
    pub states: List<PresenceState<'a>, MAX_PRESENCE_STATES>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct PresenceState<'a> {
    pub query: usize,
    pub id: String,
    #[serde(borrow)]
    #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown>"))]
    pub state: &'a RawValue,
}

/// How far a client's writes have come. It is the answer to `POST /v1/mutate`.
#[derive(Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
pub struct Settlement<'a> {
    /// Every write up to this number is decided.
    pub settled: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<Vec<RefusedWrite>>"))]
    pub refusals: Vec<RefusedWrite<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<Vec<WriteResult>>"))]
    pub results: Vec<WriteResult<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
pub struct RefusedWrite<'a> {
    pub n: u64,
    pub sqlstate: &'a str,
    pub message: &'a str,
    pub constraint: Option<&'a str>,
}

/// What a `server` mutation returned.
#[derive(Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
pub struct WriteResult<'a> {
    pub n: u64,
    #[cfg_attr(feature = "typescript", ts(as = "Vec<Vec<Cell>>"))]
    pub rows: Option<&'a RawValue>,
}

impl<'a> From<&'a Progress> for Settlement<'a> {
    fn from(progress: &'a Progress) -> Self {
        let mut all = Self { settled: progress.settled, refusals: Vec::new(), results: Vec::new() };
        for &(n, ref outcome) in &progress.outcomes {
            match outcome {
                Outcome::Refused(refusal) => all.refusals.push(RefusedWrite {
                    n,
                    sqlstate: &refusal.sqlstate,
                    message: &refusal.message,
                    constraint: refusal.constraint.as_deref(),
                }),
                Outcome::Returned(rows) => all.results.push(WriteResult { n, rows: serde_json::from_str(rows).ok() }),
            }
        }
        all
    }
}

/// The answer to `POST /v1/fetch`.
// The fanout writes it by hand, around the rows as Postgres spelled them.
#[derive(Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct FetchResponse {
    pub rows: Vec<Vec<Cell>>,
}

/// Says how a query's rows are laid out, and which of those that the client holds it must drop.
#[derive(Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
pub struct ScopeEvent<'a> {
    pub query: usize,
    pub tag: &'a str,
    pub columns: &'a [String],
    /// The positions of the primary key.
    pub key: &'a [usize],
    /// A client that was generated with another would show the rows wrongly.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub definition: Option<&'a str>,
    /// Each enum column that the rows are sorted by, with its labels in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub labels: Option<&'a [(String, Vec<String>)]>,
    pub buckets: usize,
    /// The buckets to drop.
    pub clear: &'a [usize],
}

/// Has either keys to remove, or whole rows.
// The fanout writes it by hand, so that all streams share the bytes after `query`.
#[derive(Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct RowsEvent {
    pub query: usize,
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub remove: Option<Vec<Vec<Cell>>>,
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub put: Option<Vec<Vec<Cell>>>,
}

/// Says how the result of a `refresh` query stands, from the next `commit` on.
#[derive(Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
pub struct StateEvent {
    pub query: usize,
    pub state: ResultState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(rename_all = "snake_case")]
pub enum ResultState {
    /// It has every commit so far that could change it.
    Current,
    /// A commit may have changed it, and another result will come.
    Refreshing,
    /// The user may have lost access to a part of it, so it must not be shown. Another result will come.
    Withdrawn,
}

/// Ends a frame: the client applies the events since the last `commit` in one step.
#[derive(Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
pub struct CommitEvent<'a> {
    pub cursor: String,
    /// This and the next two are as in a `Settlement`, if there is news of the client's writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub settled: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<Vec<RefusedWrite>>"))]
    pub refusals: Vec<RefusedWrite<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "typescript", ts(optional, as = "Option<Vec<WriteResult>>"))]
    pub results: Vec<WriteResult<'a>>,
    /// A stream's first commit gives its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub stream: Option<String>,
}

impl<'a> CommitEvent<'a> {
    pub fn new(cursor: String, progress: Option<&'a Progress>, stream: Option<String>) -> Self {
        let (settled, refusals, results) = match progress.map(Settlement::from) {
            Some(Settlement { settled, refusals, results }) => (Some(settled), refusals, results),
            None => Default::default(),
        };
        Self { cursor, settled, refusals, results, stream }
    }
}

/// Has either the stream's `seat`, or news of the room of one `query`.
// The fanout writes the peers by hand, so that all listeners share the bytes after `query`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(deny_unknown_fields)]
pub struct PresenceEvent {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub seat: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub query: Option<usize>,
    /// `peers` is the whole room, and not only what has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub all: Option<bool>,
    /// Each is a user, an id, and a state that is null if the peer has gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(
        feature = "typescript",
        ts(optional, type = "Array<readonly [string, string, Record<string, unknown> | null]>")
    )]
    pub peers: Option<Vec<(String, String, serde_json::Value)>>,
    /// The room has no place for this client's state.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub full: Option<bool>,
}

/// One value of a row.
#[derive(Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(untagged)]
pub enum Cell {
    Null,
    Bool(bool),
    Int(i32),
    Text(String),
    Array(Vec<Cell>),
}

/// The body of an error response, and the data of an `error` event.
#[derive(Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
pub struct ErrorBody<'a> {
    pub error: &'a ApiError,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
pub struct ApiError {
    pub code: ErrorCode,
    pub message: String,
    /// The number of the query that is the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub query: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub settled: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub sqlstate: Option<String>,
}

impl ApiError {
    pub fn to_json(&self) -> String {
        serde_json::to_string(&ErrorBody { error: self }).expect("these types have only text keys")
    }

    pub fn stopping() -> Self {
        ErrorCode::Unavailable.because("the fanout is stopping")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(TS))]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    BadRequest,
    QueryRefused,
    BadToken,
    TokenExpired,
    NotFound,
    WrongMethod,
    OutOfOrder,
    NumberReused,
    CursorExpired,
    UnknownStream,
    ReloadRequired,
    TooLarge,
    Busy,
    Unavailable,
}

impl ErrorCode {
    pub fn because(self, message: impl Into<String>) -> ApiError {
        ApiError { code: self, message: message.into(), query: None, settled: None, sqlstate: None }
    }

    /// The HTTP status of a response with this code.
    pub fn status(self) -> u16 {
        match self {
            Self::BadRequest | Self::QueryRefused => 400,
            Self::BadToken | Self::TokenExpired => 401,
            Self::NotFound => 404,
            Self::WrongMethod => 405,
            Self::OutOfOrder | Self::NumberReused => 409,
            Self::CursorExpired | Self::UnknownStream => 410,
            Self::TooLarge => 413,
            Self::ReloadRequired => 426,
            Self::Busy => 429,
            Self::Unavailable => 503,
        }
    }
}

/// A JSON array. The items past `LIMIT` are only counted, since each can take many times its text.
pub struct List<T, const LIMIT: usize> {
    items: Vec<T>,
    count: usize,
}

impl<T, const LIMIT: usize> List<T, LIMIT> {
    pub fn checked(self, what: &str) -> Result<Vec<T>, ApiError> {
        let Self { items, count } = self;
        if count > LIMIT {
            return Err(
                ErrorCode::TooLarge.because(format!("a request has at most {LIMIT} {what}, and this one has {count}"))
            );
        }
        Ok(items)
    }
}

impl<T, const LIMIT: usize> Default for List<T, LIMIT> {
    fn default() -> Self {
        Self { items: Vec::new(), count: 0 }
    }
}

impl<'a, T: Deserialize<'a>, const LIMIT: usize> Deserialize<'a> for List<T, LIMIT> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'a, T: Deserialize<'a>, const LIMIT: usize> Visitor<'a> for List<T, LIMIT> {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut array: A) -> Result<Self, A::Error> {
        while let Some(item) = array.next_element()? {
            self.count += 1;
            self.items.extend((self.count <= LIMIT).then_some(item));
        }
        Ok(self)
    }
}
