//! The processes under test: a private Postgres, and a fanout for as long as a case wants one.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use ship_fanout::Database;
use tokio::process::{Child, Command};

use crate::client::{Endpoint, Query};
use crate::process::{memory_bytes, printed_by, spawn_until, stop};

pub const SOURCES: &str = env!("CARGO_MANIFEST_DIR");

pub struct Stack {
    postgres: Child,
    /// Where `ship` and its `pg_config` are.
    programs: PathBuf,
    pub output: PathBuf,
    pub url: String,
    pub sql: tokio_postgres::Client,
}

pub struct Fanout {
    process: Child,
    pub endpoint: Endpoint,
}

/// The folder for results and generated files.
pub fn output() -> anyhow::Result<PathBuf> {
    let output = std::env::current_exe()?.with_file_name("").with_file_name("bench");
    std::fs::create_dir_all(&output)?;
    Ok(output)
}

impl Stack {
    /// `load` tells `ship dev` what the database holds.
    pub async fn start(load: impl FnOnce(&mut Command)) -> anyhow::Result<Self> {
        let programs = std::env::current_exe()?.with_file_name("");
        let mut dev = Command::new(programs.join("ship"));
        load(dev.args(["dev", "--no-fanout"]));
        let (postgres, url) = spawn_until(dev, "DATABASE_URL=").await?;
        let sql = url.parse::<Database>()?.connect().await?;
        Ok(Self { postgres, programs, output: output()?, url, sql })
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        stop(self.postgres).await
    }

    /// Leaves no work of an earlier measurement to the next.
    pub async fn settle(&self) -> anyhow::Result<()> {
        self.sql.batch_execute("VACUUM ANALYZE").await?;
        Ok(self.sql.batch_execute("CHECKPOINT").await?)
    }

    /// The uuid that `schema.sql` gives to the nth thing of a kind.
    pub async fn ids(&self, kind: i32, count: i32) -> anyhow::Result<Vec<String>> {
        let rows = self.sql.query("SELECT id($1, n)::text FROM generate_series(1, $2) n", &[&kind, &count]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    pub async fn project(&self, project: i32) -> anyhow::Result<String> {
        Ok(self.sql.query_one("SELECT id(0, $1)::text", &[&project]).await?.get(0))
    }

    pub async fn items_of(&self, project: i32) -> anyhow::Result<Query> {
        Ok(json!({ "name": "items_for_project", "args": { "project_id": self.project(project).await? } }))
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.programs.join(name)
    }

    pub fn ship(&self, command: &str) -> Command {
        let mut ship = Command::new(self.program("ship"));
        ship.arg(command).env("DATABASE_URL", &self.url).env("SHIP_LOG", "warn");
        ship
    }

    pub async fn postgres_program(&self, name: &str) -> anyhow::Result<Command> {
        let folder = printed_by(Command::new(self.program("pg_config")).arg("--bindir")).await?;
        Ok(Command::new(PathBuf::from(folder.trim()).join(name)))
    }

    pub async fn fanout(&self) -> anyhow::Result<Fanout> {
        self.fanout_as("ship_user").await
    }

    pub async fn fanout_as(&self, role: &str) -> anyhow::Result<Fanout> {
        let secret = uuid::Uuid::new_v4().to_string();
        let mut command = self.ship("fanout");
        command.env("SHIP_JWT_SECRET", &secret).env("SHIP_LISTEN", "127.0.0.1:0").env("SHIP_ROLE", role);
        let (process, address) = spawn_until(command, "listening on http://").await?;
        let endpoint = Endpoint { address: address.parse::<SocketAddr>()?, secret };
        while !endpoint.answers("/readyz").await? {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(Fanout { process, endpoint })
    }
}

impl Fanout {
    pub fn memory_bytes(&self) -> anyhow::Result<u64> {
        memory_bytes(&self.process)
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        stop(self.process).await
    }
}
