//! The fanout: the log in and server-sent events out; POSTs in and one SQL call out.
//!
//! The [`engine`] decides. The rest feeds it from Postgres and from HTTP, and carries out what it asks.

mod auth;
mod clock;
mod config;
pub mod engine;
mod error;
mod fair_queue;
mod http;
mod hub;
mod metrics;
pub mod parsers;
mod postgres;
mod presence;
mod replication;
mod resync_queue;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::auth::Verifier;
pub use crate::auth::secret_bytes;
pub use crate::config::{Access, Config};
use crate::engine::Quotas;
pub use crate::error::Error;
use crate::http::Node;
use crate::hub::Hub;
pub use crate::postgres::{Checkup, Database};
use crate::postgres::{Fetches, Writes, checkup, pruning, reruns, resyncs, text_settling};
use crate::resync_queue::ResyncQueue;

/// How long a node that stops waits for requests that are under way.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// A node that has checked its database and holds its port.
pub struct Fanout {
    listener: TcpListener,
    address: SocketAddr,
    metrics_address: SocketAddr,
    node: Arc<Node>,
    /// Dropping these stops them.
    _tasks: JoinSet<()>,
}

impl Fanout {
    /// Fails if the settings or the database cannot work. Otherwise it starts reading the log.
    pub async fn bind(config: Config) -> Result<Self, Error> {
        let verifier = Verifier::new(&config).await?;
        let database: Database = config.access.database_url.parse()?;
        checkup::check(&database.primary().await?.1, &config.access).await?;
        let pooler: Option<Database> = config.pooler_url.as_deref().map(str::parse).transpose()?;
        if let Some(pooler) = &pooler {
            pooler.connect().await.map_err(|error| Error::Setting(format!("SHIP_POOLER_URL: {error}")))?;
        }
        // Every stream is a socket, and the usual soft limit is 1,024.
        rlimit::increase_nofile_limit(u64::MAX).map_err(Error::OpenFiles)?;
        let (listener, address) = http::server::listen(config.listen)?;
        let (metrics_listener, metrics_address) = http::monitoring::listen(config.metrics_listen)?;

        let mut tasks = JoinSet::new();
        let queue = ResyncQueue::new(config.join_connections.into());
        let (notices, noticed) = tokio::sync::mpsc::unbounded_channel();
        let hub = Arc::new(Hub::new(&config, queue.clone(), notices));
        let presence = presence::start(&config, &database, hub.clone(), noticed, &mut tasks);
        let quotas = Quotas::new(config.user_requests, config.guest_requests, hub.budget.node.clone());

        let writes = Writes::start(pooler.as_ref().unwrap_or(&database), &config, hub.metrics.clone(), &mut tasks);
        resyncs::start(&database, &config, &hub, queue, &mut tasks);
        let (due, started) = tokio::sync::mpsc::unbounded_channel();
        tasks.spawn(hub.clone().meet_deadlines(due));
        tasks.spawn(reruns::carry_out(database.clone(), config.clone(), hub.clone(), started));
        let fetches = Fetches::start(&database, &config, &hub.budget, &mut tasks);
        tasks.spawn(text_settling::keep_settling(database.clone(), writes.typed.clone()));
        tasks.spawn(verifier.refresh_keys());
        tasks.spawn(pruning::keep_pruning(database.clone(), Duration::from_secs(config.prune_seconds.into())));
        tasks.spawn(replication::follow(database, config.clone(), hub.clone()));
        tasks.spawn(hub.clone().keep_time(quotas.clone()));
        tasks.spawn(http::monitoring::serve(metrics_listener, hub.clone()));
        let node = Arc::new(Node { config, verifier, hub, writes, presence, fetches, quotas });
        Ok(Self { listener, address, metrics_address, node, _tasks: tasks })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn metrics_address(&self) -> SocketAddr {
        self.metrics_address
    }

    /// Resolves once the node is reading the log.
    pub fn ready(&self) -> impl Future<Output = ()> + use<> {
        let mut status = self.node.hub.status();
        async move { drop(status.wait_for(Result::is_ok).await) }
    }

    /// Answers requests until `shutdown`, and then lets its clients go. Paths that are not the API's go to `extra`.
    pub async fn serve(self, extra: axum::Router, shutdown: impl Future<Output = ()>) {
        let (router, account) = (http::router(self.node.clone(), extra), self.node.hub.budget.node.child());
        let closing = http::server::serve(self.listener, router, account, shutdown).await;
        self.node.hub.drain(Duration::from_secs(self.node.config.drain_seconds.into())).await;
        self.node.hub.interrupt("the fanout is stopping");
        _ = tokio::time::timeout(LAST_ANSWERS, closing.closed()).await;
    }
}
