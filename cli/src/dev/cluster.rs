//! One running Postgres server.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ship_fanout::Database;
use tokio::process::{Child, Command};

use super::installation::Installation;
use super::store::Store;

const SETTINGS: [&str; 3] = ["wal_level=logical", "listen_addresses=127.0.0.1", "unix_socket_directories="];
const CONNECT_INTERVAL: Duration = Duration::from_millis(20);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);
const LOG_LINES_SHOWN: usize = 8;

pub struct Cluster {
    postmaster: Child,
    port: u16,
    password: String,
    log: PathBuf,
}

impl Cluster {
    pub async fn init(postgres: &Installation, store: &Store, data: &Path) -> anyhow::Result<()> {
        let mut initdb = postgres.server("initdb", data)?;
        let password = postgres.hand_over(initdb.as_std_mut(), &store.password_file())?;
        initdb.args(["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8"]);
        initdb.arg("--pwfile").arg(password).args(store.is_temporary().then_some("--no-sync"));
        complete(initdb).await.map(drop).context("initdb failed")
    }

    /// Returns once the server takes connections.
    pub async fn start(postgres: &Installation, store: &Store, data: &Path, port: u16) -> anyhow::Result<Self> {
        let mut command = postgres.server("postgres", data)?;
        command.args(["-p", &port.to_string()]).args(SETTINGS.map(|setting| format!("--{setting}")));
        let log = File::options().append(true).create(true).open(store.log())?;
        let postmaster = command.stdout(log.try_clone()?).stderr(log).spawn().context("cannot start Postgres")?;
        let mut cluster = Self { postmaster, port, password: store.password.clone(), log: store.log() };

        let database: Database = cluster.url().parse()?;
        let accepting = async {
            while database.connect().await.is_err() {
                tokio::time::sleep(CONNECT_INTERVAL).await;
            }
        };
        tokio::select! {
            () = accepting => Ok(cluster),
            error = cluster.failure() => Err(error),
        }
    }

    pub fn url(&self) -> String {
        url(&self.password, self.port)
    }

    /// Points a client program here. The password stays off its command line, which every user can read.
    pub fn client(&self, postgres: &Installation, program: &str) -> Command {
        let mut command = postgres.client(program);
        command.args(["--no-password", "--dbname", &url("", self.port)]);
        command.env("PGPASSWORD", &self.password).env("PGCLIENTENCODING", "UTF8");
        command
    }

    /// Waits for the server to end unasked.
    pub async fn failure(&mut self) -> anyhow::Error {
        let status = self.postmaster.wait().await.as_ref().map_or_else(ToString::to_string, ExitStatus::to_string);
        let log = String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned();
        let lines: Vec<_> = log.lines().collect();
        anyhow!("Postgres stopped ({status}):\n{}", lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"))
    }

    pub async fn stop(mut self) {
        self.signal(Signal::SIGINT);
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.postmaster.wait()).await;
    }

    fn signal(&self, signal: Signal) -> bool {
        self.postmaster.id().is_some_and(|id| kill(Pid::from_raw(id.cast_signed()), signal).is_ok())
    }
}

/// An immediate shutdown, which loses no commit. Waiting for it lets the folder be reused or removed.
impl Drop for Cluster {
    fn drop(&mut self) {
        if self.signal(Signal::SIGQUIT) {
            while matches!(self.postmaster.try_wait(), Ok(None)) {
                std::thread::sleep(CONNECT_INTERVAL);
            }
        }
    }
}

pub fn url(password: &str, port: u16) -> String {
    format!("postgres://postgres:{password}@127.0.0.1:{port}/postgres")
}

/// `port` if it is free, or any free port for 0.
pub fn free_port(port: u16) -> std::io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr()?.port())
}

/// Runs a program to its end. What it said on stderr is the result, or the error.
pub async fn complete(mut command: Command) -> anyhow::Result<String> {
    let output = command.kill_on_drop(true).output().await?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", said.trim_end());
    Ok(said.into_owned())
}
