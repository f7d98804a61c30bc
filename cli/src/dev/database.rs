//! The development database, and how it follows the schema.
//!
//! A schema file describes an empty cluster: it may create roles, and need not run twice. So each version is built
//! in a new cluster, takes the rows of the old one, and replaces it only when all of that has worked.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::cluster::{self, Cluster, complete, free_port};
use super::installation::Installation;
use super::script::Script;
use super::store::Store;

pub struct DevDatabase {
    // Declared first, so that it stops before the folders below are removed.
    running: Option<Cluster>,
    postgres: Installation,
    store: Store,
    seed: Option<Script>,
    port: u16,
}

/// A cluster that has a schema and awaits its rows.
pub struct Next {
    cluster: Cluster,
    fingerprint: String,
}

impl DevDatabase {
    pub fn new(data: Option<&Path>, seed: Option<Script>) -> anyhow::Result<Self> {
        let (postgres, store) = (Installation::find()?, Store::open(data)?);
        Ok(Self { running: None, postgres, store, seed, port: free_port(0)? })
    }

    pub fn log(&self) -> PathBuf {
        self.store.log()
    }

    /// An owner's URL. It lasts through reloads.
    pub fn url(&self) -> String {
        cluster::url(&self.store.password, self.port)
    }

    pub async fn open(&mut self, schema: Option<&Script>) -> anyhow::Result<()> {
        let built_from = self.store.schema_fingerprint();
        if self.store.current().exists() && schema.is_none_or(|schema| Some(schema.fingerprint()) == built_from) {
            return self.start().await;
        }
        let next = self.build(schema).await?;
        self.replace_with(next).await?
    }

    /// Applies a schema to a new cluster, beside the running one.
    pub async fn build(&self, schema: Option<&Script>) -> anyhow::Result<Next> {
        let data = self.store.empty_next()?;
        Cluster::init(&self.postgres, &self.store, &data).await?;
        let cluster = Cluster::start(&self.postgres, &self.store, &data, free_port(0)?).await?;
        if !schema.is_some_and(Script::creates_extension) {
            let mut psql = self.psql(&cluster);
            psql.args(["--command", "CREATE EXTENSION ship_sync"]);
            complete(psql).await.context("cannot create the extension")?;
        }
        self.apply(&cluster, schema).await.context("the schema failed")?;
        Ok(Next { cluster, fingerprint: schema.map(Script::fingerprint).unwrap_or_default() })
    }

    /// Fills `next` and runs it in place of the current cluster. With the inner error, the current one runs on.
    pub async fn replace_with(&mut self, next: Next) -> anyhow::Result<anyhow::Result<()>> {
        self.stop().await;
        let filled = self.fill(&next.cluster).await;
        next.cluster.stop().await;
        if filled.is_ok() {
            self.store.promote_next(&next.fingerprint)?;
        }
        if self.store.current().exists() {
            self.start().await?;
        }
        Ok(filled)
    }

    /// Waits for Postgres to end unasked.
    pub async fn failure(&mut self) -> anyhow::Error {
        match &mut self.running {
            Some(cluster) => cluster.failure().await,
            None => std::future::pending().await,
        }
    }

    pub async fn stop(&mut self) {
        if let Some(cluster) = self.running.take() {
            cluster.stop().await;
        }
    }

    async fn start(&mut self) -> anyhow::Result<()> {
        self.running = Some(Cluster::start(&self.postgres, &self.store, &self.store.current(), self.port).await?);
        Ok(())
    }

    async fn fill(&self, next: &Cluster) -> anyhow::Result<()> {
        if self.store.current().exists() {
            // On a port that nobody knows, so that no write can come after the dump.
            let current = Cluster::start(&self.postgres, &self.store, &self.store.current(), free_port(0)?).await?;
            let carried = async {
                self.refuse_to_lose_databases(&current, next).await?;
                self.carry_rows(&current, next).await.context("the rows do not fit the new schema")
            };
            let carried = carried.await;
            current.stop().await;
            match carried {
                Err(error) if self.store.is_temporary() => tracing::warn!("starting again from the seed: {error:#}"),
                carried => return carried,
            }
        }
        self.apply(next, self.seed.as_ref()).await.context("the seed failed")
    }

    async fn refuse_to_lose_databases(&self, current: &Cluster, next: &Cluster) -> anyhow::Result<()> {
        let names = |cluster| {
            let mut psql = self.psql(cluster);
            psql.args(["--tuples-only", "--no-align", "--command", "SELECT datname FROM pg_database"]);
            async move { anyhow::Ok(String::from_utf8(psql.output().await?.stdout)?) }
        };
        let (before, after) = (names(current).await?, names(next).await?);
        match before.lines().find(|name| !after.lines().any(|kept| kept == *name)) {
            Some(name) if !self.store.is_temporary() => {
                bail!(
                    "a reload copies only the database \"postgres\", and would lose \"{name}\". Move or drop that one"
                )
            }
            _ => Ok(()),
        }
    }

    /// Copies the rows in one transaction, so a failure leaves `next` as it was.
    async fn carry_rows(&self, current: &Cluster, next: &Cluster) -> anyhow::Result<()> {
        let rows = self.dump(current, "--exclude-schema=ship").await?;
        // With these, open pages go on numbering their writes. The new schema has made its own declarations.
        let receipts = self.dump(current, "--table=ship.(clients|outcomes|keys)").await?;

        let mut psql = self.psql(next);
        psql.args(["--single-transaction", "--command", include_str!("before_restore.sql")]);
        psql.arg("--file=-").stdin(rows.reopen()?).arg("--file").arg(receipts.path());
        psql.args(["--command", include_str!("after_restore.sql")]);
        complete(psql).await.map(drop)
    }

    async fn dump(&self, cluster: &Cluster, selection: &str) -> anyhow::Result<NamedTempFile> {
        let dump = NamedTempFile::new()?;
        let mut pg_dump = cluster.client(&self.postgres, "pg_dump");
        pg_dump.args(["--data-only", selection, "--file"]).arg(dump.path());
        complete(pg_dump).await?;
        Ok(dump)
    }

    async fn apply(&self, cluster: &Cluster, script: Option<&Script>) -> anyhow::Result<()> {
        let Some(Script { path, .. }) = script else { return Ok(()) };
        let mut psql = self.psql(cluster);
        psql.arg("--file").arg(path).current_dir(path.parent().unwrap_or(path));
        eprint!("{}", complete(psql).await?);
        Ok(())
    }

    fn psql(&self, cluster: &Cluster) -> Command {
        let mut psql = cluster.client(&self.postgres, "psql");
        psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]);
        psql
    }
}
