//! Zero, on the same Postgres and the same rows, at the fastest settings that we know.

mod client;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::{SinkExt, TryStreamExt};
use nix::sys::signal::{Signal, kill};
use ship_fanout::Database;
use tokio::process::{Child, Command};

pub use self::client::Socket;
use crate::client::{Endpoint, Query};
use crate::process::{family, memory_bytes, printed_by, spawn_until};
use crate::replica::Frame;
use crate::stack::Stack;

/// How long it stays busy after a large load.
pub const AFTERMATH: Duration = Duration::from_secs(8);

/// What Zero serves.
pub struct App {
    /// The file in `bench/zero` with its queries and mutations.
    pub module: &'static str,
    pub schema: &'static str,
    /// Each of our tables whose rows it gets, and the name of its own.
    pub tables: &'static [(&'static str, &'static str)],
}

const ITEMS: App = App { module: "items.mjs", schema: ITEMS_SCHEMA, tables: &[("plain_items", "items")] };
const ITEMS_SCHEMA: &str = "
    CREATE TABLE items (id uuid PRIMARY KEY, project_id uuid NOT NULL, title text NOT NULL, status text NOT NULL,
      sort_key text NOT NULL, qty integer NOT NULL);
    CREATE INDEX ON items (project_id, id)";

pub struct Zero {
    cache: Child,
    _backend: Child,
    pub folder: PathBuf,
    address: SocketAddr,
    pub sql: tokio_postgres::Client,
}

impl Zero {
    /// Runs `work` on a Zero of its own, which has the items. Without `ZERO_NODE`, it gives nothing.
    pub async fn run<T>(
        stack: &Stack,
        work: impl AsyncFnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        let work = async |zero: Option<&Self>| Ok(if let Some(zero) = zero { Some(work(zero).await?) } else { None });
        Self::beside(stack, &ITEMS, work).await
    }

    /// Runs `work`, and gives it a Zero of its own if there is a `ZERO_NODE`.
    pub async fn beside<T>(
        stack: &Stack,
        app: &App,
        work: impl AsyncFnOnce(Option<&Self>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        if std::env::var_os("ZERO_NODE").is_none() {
            return work(None).await;
        }
        let slots = "SELECT FROM pg_replication_slots WHERE database = 'zero' AND active LIMIT 1";
        let outcome = work(Some(&Self::start(stack, app).await?)).await?;
        while stack.sql.query_opt(slots, &[]).await?.is_some() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        stack.sql.batch_execute("DROP DATABASE zero WITH (FORCE)").await?;
        Ok(outcome)
    }

    /// Returns once the rows of the project have arrived, and checks that there are `rows` of them.
    pub async fn subscribe(&self, project: &str, rows: usize) -> anyhow::Result<Socket> {
        Socket::open(self.address, project, rows).await
    }

    /// Opens a list of issues, and gives the frames up to its first result.
    pub async fn view(&self, user: &str, query: &Query) -> anyhow::Result<(Socket, Vec<Frame>)> {
        Socket::view(self.address, user, query).await
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What a script prints, given the server and a project.
    pub async fn script(&self, name: &str, project: &str) -> anyhow::Result<String> {
        printed_by(node(&self.folder)?.args([name, &self.url(), project])).await
    }

    /// Without its backend's.
    pub fn memory_bytes(&self) -> anyhow::Result<u64> {
        memory_bytes(&self.cache)
    }

    async fn start(stack: &Stack, app: &App) -> anyhow::Result<Self> {
        stack.sql.batch_execute("CREATE DATABASE zero").await?;
        let url = format!("{}/zero", stack.url.rsplit_once('/').context("the URL names no database")?.0);
        let sql = url.parse::<Database>()?.connect().await?;
        sql.batch_execute(app.schema).await?;
        // Their foreign keys have been checked.
        sql.batch_execute("SET session_replication_role = replica").await?;
        for (ours, theirs) in app.tables {
            let mut rows = std::pin::pin!(stack.sql.copy_out(&format!("COPY {ours} TO STDOUT")).await?);
            let mut copy = std::pin::pin!(sql.copy_in(&format!("COPY {theirs} FROM STDIN")).await?);
            while let Some(row) = rows.try_next().await? {
                copy.feed(row).await?;
            }
            copy.finish().await?;
        }
        sql.batch_execute("RESET session_replication_role").await?;
        sql.batch_execute("VACUUM ANALYZE").await?;
        stack.settle().await?;

        let folder = stack.output.join("zero");
        let mut backend = node(&folder)?;
        backend.args(["backend.mjs", app.module, &url]);
        let (_backend, api) = spawn_until(backend, "listening on ").await?;
        let free = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let [address, streamer] = [free()?, free()?].map(|listener| listener.local_addr());
        let (address, streamer, replica) = (address?, streamer?, folder.join("replica"));
        _ = std::fs::remove_dir_all(&replica);
        std::fs::create_dir(&replica)?;
        let cache = (node(&folder)?.arg("node_modules/@rocicorp/zero/out/zero/src/cli.js"))
            .envs([
                ("NODE_OPTIONS", "--require ./private.cjs"),
                ("DO_NOT_TRACK", "1"),
                ("ZERO_ENABLE_TELEMETRY", "false"),
            ])
            .envs([
                ("ZERO_UPSTREAM_DB", url),
                ("ZERO_QUERY_URL", format!("{api}/query")),
                ("ZERO_MUTATE_URL", format!("{api}/mutate")),
            ])
            .envs([
                ("ZERO_PORT", address.port().to_string()),
                ("ZERO_CHANGE_STREAMER_PORT", streamer.port().to_string()),
            ])
            .env("ZERO_CHANGE_STREAMER_ADDRESS", streamer.to_string())
            .env("ZERO_REPLICA_FILE", replica.join("replica.db"))
            .env("ZERO_ADMIN_PASSWORD", uuid::Uuid::new_v4().to_string())
            .envs([("ZERO_NUM_SYNC_WORKERS", "2"), ("ZERO_REPLICATION_LAG_REPORT_INTERVAL_MS", "0")])
            .envs([("ZERO_ENABLE_CRUD_MUTATIONS", "false"), ("ZERO_LOG_LEVEL", "error")])
            .stdout(Stdio::null())
            .spawn()?;
        let mut zero = Self { cache, _backend, folder, address, sql };
        while !(Endpoint { address, secret: String::new() }).answers("/").await.unwrap_or(false) {
            ensure!(zero.cache.try_wait()?.is_none(), "Zero did not start");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(zero)
    }
}

impl Drop for Zero {
    /// Its workers do not end with it.
    fn drop(&mut self) {
        family(&self.cache).into_iter().for_each(|process| _ = kill(process, Signal::SIGKILL));
    }
}

/// It inherits no variable, so that none can make it report anywhere.
fn node(folder: &Path) -> anyhow::Result<Command> {
    let mut node = Command::new(std::env::var("ZERO_NODE")?);
    node.env_clear().env("NODE_ENV", "production").current_dir(folder).kill_on_drop(true);
    Ok(node)
}
