//! Reads what a database declares.

use anyhow::{Context, bail};
use serde::de::DeserializeOwned;
use ship_fanout::Database;
use shiprel::manifest::Manifest;
use shiprel::model::Model;
use tokio_postgres::error::SqlState;

pub async fn manifest_of(client: &tokio_postgres::Client) -> anyhow::Result<Manifest> {
    declared(client, "SELECT ship.manifest()").await
}

pub async fn model_of(database: &Database) -> anyhow::Result<Model> {
    declared(&database.connect().await?, "SELECT ship.model()").await
}

/// Decodes the one value that `query` gives.
async fn declared<T: DeserializeOwned>(client: &tokio_postgres::Client, query: &str) -> anyhow::Result<T> {
    let row = match client.query_one(query, &[]).await {
        Err(error) if error.code() == Some(&SqlState::INVALID_SCHEMA_NAME) => {
            bail!("this database has no ship_sync extension: run CREATE EXTENSION ship_sync in it")
        }
        row => row.context("cannot read the declarations")?,
    };
    shiprel::format::decode(row.try_get(0)?).context("cannot read the declarations")
}
