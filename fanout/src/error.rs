//! What goes wrong for an operator, and what a client is told.

use std::net::SocketAddr;

use axum::http::StatusCode;
use serde::Serialize;
use shiprel::format::FormatError;
use shiprel::log::fact::is_transient;

/// Why a node cannot start, or cannot do its work just now.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Setting(String),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: std::io::Error },
    #[error("cannot raise the limit on open files: {0}")]
    OpenFiles(std::io::Error),
    #[error("{}", describe(.0))]
    Postgres(tokio_postgres::Error),
    #[error("replication: {0}")]
    Replication(pg_walstream::ReplicationError),
    #[error("NATS: {0}")]
    Relay(String),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error("{0}")]
    Database(String),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

impl From<pg_walstream::ReplicationError> for Error {
    fn from(error: pg_walstream::ReplicationError) -> Self {
        Self::Replication(error)
    }
}

impl From<deadpool_postgres::PoolError> for Error {
    fn from(error: deadpool_postgres::PoolError) -> Self {
        match error {
            deadpool_postgres::PoolError::Backend(error) => Self::Postgres(error),
            other => Self::Database(other.to_string()),
        }
    }
}

/// Whether work that failed with `sqlstate` needs more memory or temporary space than Postgres will give it.
pub fn is_exhausted(sqlstate: &str) -> bool {
    ["53200", "53400"].contains(&sqlstate)
}

/// Whether such work may well succeed as it is, later.
pub fn may_pass(sqlstate: &str) -> bool {
    is_transient(sqlstate) && !is_exhausted(sqlstate)
}

/// The cause and the hint, without `DETAIL`, which can hold a row.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(error), _) => [Some(error.message()), error.hint()].into_iter().flatten().collect::<Vec<_>>().join(". "),
        (None, Some(cause)) if error.to_string().contains("TLS") => format!(
            "{error}: {cause}. Name the server's authority with sslrootcert=FILE, or on a private network set sslmode=disable"
        ),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// The body of an error response, or of an `error` event.
#[derive(Clone, Debug, Serialize)]
pub struct ApiError {
    pub code: Code,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sqlstate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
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

impl Code {
    pub fn because(self, message: impl Into<String>) -> ApiError {
        ApiError { code: self, message: message.into(), query: None, sqlstate: None, settled: None }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::BadRequest | Self::QueryRefused => StatusCode::BAD_REQUEST,
            Self::BadToken | Self::TokenExpired => StatusCode::UNAUTHORIZED,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::OutOfOrder | Self::NumberReused => StatusCode::CONFLICT,
            Self::CursorExpired | Self::UnknownStream => StatusCode::GONE,
            Self::ReloadRequired => StatusCode::UPGRADE_REQUIRED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl ApiError {
    pub fn to_json(&self) -> String {
        serde_json::json!({ "error": self }).to_string()
    }

    pub fn stopping() -> Self {
        Code::Unavailable.because("the fanout is stopping")
    }

    /// Logs the cause, which is the operator's business and not the client's.
    pub fn unavailable(doing: &str, cause: &Error) -> Self {
        tracing::warn!("cannot {doing}: {cause}");
        Code::Unavailable.because(format!("the database cannot {doing} just now; the fanout's log has the cause"))
    }
}
