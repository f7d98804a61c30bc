//! What `ship dev` serves, and where.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, FromArgMatches};
use ship_fanout::Config;

use super::cluster::free_port;
use super::options::Options;

const USUAL_PORT: u16 = 4700;

/// What stays the same through reloads.
pub struct Settings {
    pub address: SocketAddr,
    pub secret: String,
    pub app: Option<PathBuf>,
    pub out: Option<PathBuf>,
    pub parts: ship_client::Options,
    pub has_overlay: bool,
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
    pub fn config(&self, database_url: &str) -> anyhow::Result<Config> {
        let matches =
            Config::augment_args(clap::Command::new("ship dev").no_binary_name(true)).try_get_matches_from([
                format!("--database-url={database_url}"),
                format!("--jwt-secret={}", self.secret),
                format!("--listen={}", self.address),
            ])?;
        Ok(Config::from_arg_matches(&matches)?)
    }
}
