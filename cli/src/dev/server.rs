//! The fanout of `ship dev`, with the development routes on its origin.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, FromArgMatches};
use ship_fanout::{Config, Fanout};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::cluster::free_port;
use super::{Options, routes};
use crate::generate;

const USUAL_PORT: u16 = 4700;

pub struct Server {
    stop: DropGuard,
    task: JoinHandle<()>,
}

/// What stays the same through reloads.
pub struct Settings {
    pub address: SocketAddr,
    pub secret: String,
    pub app: Option<PathBuf>,
    out: Option<PathBuf>,
    pub parts: ship_client::Options,
    pub has_overlay: bool,
}

impl Server {
    /// Returns once the fanout is reading the log.
    pub async fn start(settings: &Settings, database_url: &str) -> anyhow::Result<Self> {
        let database = database_url.parse()?;
        if let Some(out) = &settings.out {
            // Like any other mistake in the schema, this must not end the session.
            if let Err(error) =
                generate::client_of(&database, &settings.parts).await.and_then(|files| generate::write(&files, out))
            {
                eprintln!("error: {error:#}");
            }
        }
        let config = settings.config(database_url)?;
        let routes = routes::router(database, settings, &config);
        let fanout = Fanout::bind(config).await?;
        let ready = fanout.ready();
        let stop = CancellationToken::new();
        let task = tokio::spawn(fanout.serve(routes, stop.clone().cancelled_owned()));
        let server = Self { stop: stop.drop_guard(), task };
        ready.await;
        Ok(server)
    }

    pub async fn stop(self) {
        drop(self.stop);
        // A panic in the task has been printed already.
        let _ = self.task.await;
    }
}

impl Settings {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let port = match options.port {
            Some(port) => free_port(port).with_context(|| format!("cannot listen on port {port}"))?,
            None => free_port(USUAL_PORT).or_else(|_| free_port(0))?,
        };
        Ok(Self {
            address: (Ipv4Addr::LOCALHOST, port).into(),
            secret: options.jwt_secret.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
            app: options.app.clone(),
            out: options.out.clone(),
            parts: options.parts.clone(),
            has_overlay: options.offline,
        })
    }

    /// Goes through clap, so that the other settings have the defaults and variables of `ship fanout`.
    fn config(&self, database_url: &str) -> anyhow::Result<Config> {
        let matches =
            Config::augment_args(clap::Command::new("ship dev").no_binary_name(true)).try_get_matches_from([
                format!("--database-url={database_url}"),
                format!("--jwt-secret={}", self.secret),
                format!("--listen={}", self.address),
            ])?;
        Ok(Config::from_arg_matches(&matches)?)
    }
}
