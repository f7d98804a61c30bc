//! Whether a database can serve a fanout, for a node that starts and for `ship doctor`.

use std::time::Duration;

use tokio_postgres::Client;

use super::database::Database;
use crate::config::Access;
use crate::error::Error;

/// Only a transaction that stays open this long is worth a word.
const PATIENCE: Duration = Duration::from_secs(1);

/// Each names its cause and its fix.
pub struct Checkup {
    /// What keeps a fanout from starting, or else the declarations that no longer hold.
    pub faults: Vec<String>,
    pub risks: Vec<String>,
}

impl Checkup {
    pub async fn of(access: &Access) -> Result<Self, Error> {
        let database = access.database_url.parse::<Database>()?;
        let (_, client) = database.primary().await?;
        let mut risks: Vec<_> =
            client.query(include_str!("risks.sql"), &[]).await?.iter().map(|row| row.get(0)).collect();
        if database.is_exposed() {
            risks.push("rows cross the network in the clear. Take sslmode=disable out of DATABASE_URL".to_owned());
        }
        if let Some(before) = blockers(&client).await? {
            tokio::time::sleep(PATIENCE).await;
            risks.extend(blockers(&client).await?.filter(|now| *now == before));
        }
        let mut faults = faults(&client, access).await?;
        if faults.is_empty()
            && let Err(error) = client.execute("SELECT ship.manifest()", &[]).await
        {
            let error = error.as_db_error().map_or_else(|| error.to_string(), ToString::to_string);
            faults.push(error.trim_start_matches("ERROR: ").to_owned());
        }
        Ok(Self { faults, risks })
    }
}

/// Finds what no retry would mend.
pub async fn check(client: &Client, access: &Access) -> Result<(), Error> {
    let faults = faults(client, access).await?;
    if faults.is_empty() { Ok(()) } else { Err(Error::Database(faults.join("; "))) }
}

pub async fn blockers(client: &Client) -> Result<Option<String>, Error> {
    let found: Option<String> = client.query_one(include_str!("blockers.sql"), &[]).await?.get(0);
    Ok(found.map(|found| format!("reading the log can start only once these transactions end: {found}")))
}

async fn faults(client: &Client, Access { role, pre_request, .. }: &Access) -> Result<Vec<String>, Error> {
    let rows = client.query(include_str!("faults.sql"), &[role, &env!("CARGO_PKG_VERSION"), pre_request]).await?;
    Ok(rows.iter().map(|row| row.get(0)).collect())
}
