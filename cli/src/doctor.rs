//! `ship doctor`.

use std::process::ExitCode;

use ship_fanout::{Access, Checkup, Database};

pub async fn run(access: Access) -> anyhow::Result<ExitCode> {
    let Checkup { mut faults, risks } = Checkup::of(&access).await?;
    if faults.is_empty() {
        let (_, client) = access.database_url.parse::<Database>()?.primary().await?;
        if let Err(error) = client.execute("SELECT ship.manifest()", &[]).await {
            let error = error.as_db_error().map_or_else(|| error.to_string(), ToString::to_string);
            faults.push(error.trim_start_matches("ERROR: ").to_owned());
        }
    }
    faults.iter().for_each(|fault| println!("error: {fault}"));
    risks.iter().for_each(|risk| println!("warning: {risk}"));
    if !faults.is_empty() {
        return Ok(ExitCode::from(3));
    }
    println!("ok: a fanout can serve this database");
    Ok(ExitCode::SUCCESS)
}
