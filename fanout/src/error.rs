//! What goes wrong for an operator. What a client is told is an [`ApiError`].

use std::net::SocketAddr;

use shiprel::format::FormatError;
use shiprel::protocol::messages::{ApiError, ErrorCode};

use crate::engine::BadSnapshot;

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

impl From<BadSnapshot> for Error {
    fn from(error: BadSnapshot) -> Self {
        Self::Database(error.to_string())
    }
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

impl Error {
    /// What a client is told. It logs the cause, which is the operator's business and not the client's.
    pub(crate) fn while_doing(&self, doing: &str) -> ApiError {
        tracing::warn!("cannot {doing}: {self}");
        ErrorCode::Unavailable.because(format!("the database cannot {doing} just now; the fanout's log has the cause"))
    }
}
