//! `ship doctor`.

use std::process::ExitCode;

use ship_fanout::{Access, Checkup};

pub async fn run(access: Access) -> anyhow::Result<ExitCode> {
    let Checkup { faults, risks } = Checkup::of(&access).await?;
    faults.iter().for_each(|fault| println!("error: {fault}"));
    risks.iter().for_each(|risk| println!("warning: {risk}"));
    if !faults.is_empty() {
        return Ok(ExitCode::from(3));
    }
    println!("ok: a fanout can serve this database");
    Ok(ExitCode::SUCCESS)
}
