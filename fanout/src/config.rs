//! A node's settings.

use std::net::SocketAddr;
use std::time::Duration;

use axum::http::HeaderValue;

use crate::engine::RerunLimits;

/// How a node reaches its database, and as whom it works there.
#[derive(Clone, clap::Args)]
pub struct Access {
    /// The database, as a role that has REPLICATION and is a member of ship_fanout
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    pub database_url: String,

    /// The role that queries and mutations run as
    #[arg(long, env = "SHIP_ROLE", default_value = "ship_user")]
    pub role: String,

    /// A function with no parameters that derives other settings from a token's claims
    #[arg(long, env = "SHIP_PRE_REQUEST", value_parser = function_name)]
    pub pre_request: Option<String>,
}

#[derive(Clone, clap::Args)]
pub struct Config {
    #[command(flatten)]
    pub access: Access,

    /// The secret that tokens are signed with, of at least 32 bytes
    #[arg(long, env = "SHIP_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: Option<String>,

    /// Where the public keys that tokens are signed with are published. It can stand beside a secret
    #[arg(long, env = "SHIP_JWKS_URL")]
    pub jwks_url: Option<reqwest::Url>,

    /// The "iss" claim that tokens must have
    #[arg(long, env = "SHIP_JWT_ISSUER", value_parser = claim)]
    pub jwt_issuer: Option<String>,

    /// The "aud" claim that tokens must have
    #[arg(long, env = "SHIP_JWT_AUDIENCE", value_parser = claim)]
    pub jwt_audience: Option<String>,

    /// The address to listen on
    #[arg(long, env = "SHIP_LISTEN", default_value = "127.0.0.1:4700")]
    pub listen: SocketAddr,

    /// The address that serves /metrics [default: 127.0.0.1:9470, or any free port if that one is taken]
    #[arg(long, env = "SHIP_METRICS_LISTEN")]
    pub metrics_listen: Option<SocketAddr>,

    /// The other origins whose pages may call this node, separated by commas
    #[arg(long, env = "SHIP_CORS_ORIGINS", value_delimiter = ',', value_parser = origin)]
    pub cors_origins: Vec<HeaderValue>,

    /// Connections for grouped mutations. As many serve `server` mutations, and two those that wait on locks
    #[arg(long, env = "SHIP_WRITE_CONNECTIONS", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub write_connections: u16,

    /// Connections for resyncs
    #[arg(long, env = "SHIP_JOIN_CONNECTIONS", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub join_connections: u16,

    /// Connections for the functions of ship.query
    #[arg(long, env = "SHIP_FETCH_CONNECTIONS", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub fetch_connections: u16,

    /// Connections for the live queries whose strategy is `refresh`
    #[arg(long, env = "SHIP_RERUN_CONNECTIONS", default_value_t = RerunLimits::default().connections as u16, value_parser = clap::value_parser!(u16).range(1..))]
    pub rerun_connections: u16,

    /// How much of Postgres's time keeps those queries current, where 100 is one connection that is always busy
    #[arg(long, env = "SHIP_RERUN_PERCENT", default_value_t = RerunLimits::default().percent, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub rerun_percent: u32,

    /// A stream with more than this unsent is paused, and resyncs once it has drained
    #[arg(long, env = "SHIP_STREAM_BYTES", default_value_t = 8 << 20)]
    pub stream_bytes: usize,

    /// The memory for all that requests and streams make a node hold. One user gets at most half of it
    #[arg(long, env = "SHIP_MEMORY_BYTES", default_value_t = 1 << 30, value_parser = memory_bytes)]
    pub memory_bytes: usize,

    /// The longest that Postgres may take for one mutation, fetch or live query
    #[arg(long, env = "SHIP_STATEMENT_SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    pub statement_seconds: u32,

    /// How much of the latest commits is kept for replay
    #[arg(long, env = "SHIP_HISTORY_BYTES", default_value_t = 64 << 20)]
    pub history_bytes: usize,

    /// The pause between two passes that remove what is past retention
    #[arg(long, env = "SHIP_PRUNE_SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
    pub prune_seconds: u32,

    /// How long the presence of a client or a node that has fallen silent lasts
    #[arg(long, env = "SHIP_PRESENCE_SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(3..))]
    pub presence_seconds: u32,

    /// The streams and requests that one user may have open. They may begin ten times as many in a second
    #[arg(long, env = "SHIP_USER_REQUESTS", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    pub user_requests: u32,

    /// The same for all guests together
    #[arg(long, env = "SHIP_GUEST_REQUESTS", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub guest_requests: u32,

    /// The longest that a node takes to end its streams, one by one, when it is told to stop
    #[arg(long, env = "SHIP_DRAIN_SECONDS", default_value_t = 20)]
    pub drain_seconds: u32,

    /// NATS servers, separated by commas, through which one node reads the log for all
    #[arg(long, env = "SHIP_NATS_URL", hide_env_values = true, value_delimiter = ',')]
    pub nats_url: Vec<async_nats::ServerAddr>,

    /// The same database through a pooler, for mutations
    #[arg(long, env = "SHIP_POOLER_URL", hide_env_values = true)]
    pub pooler_url: Option<String>,
}

impl Config {
    pub(crate) fn statement_time(&self) -> Duration {
        Duration::from_secs(self.statement_seconds.into())
    }
}

/// With less, a request of the largest size would never fit.
fn memory_bytes(text: &str) -> Result<usize, String> {
    const LEAST: usize = 64 << 20;
    let bytes = text.trim().parse().ok().filter(|bytes| *bytes >= LEAST);
    bytes.ok_or_else(|| format!("it must be a count of bytes, and at least {LEAST}"))
}

fn function_name(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().trim_end_matches("()").to_owned())
}

fn claim(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|claim| !claim.is_empty()).ok_or("it is empty; leave the flag out instead")
}

fn origin(text: &str) -> Result<HeaderValue, String> {
    let origin = text.trim().trim_end_matches('/').to_lowercase();
    let is_origin = origin.split_once("://").is_some_and(|(_, host)| !host.is_empty() && !host.contains(['/', '*']));
    let value = HeaderValue::from_str(&origin).ok().filter(|_| is_origin);
    value.ok_or_else(|| "an origin is a scheme, a host and perhaps a port, as in https://app.example.com".to_owned())
}
