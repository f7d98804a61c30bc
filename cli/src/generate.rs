//! `ship generate`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ship_client::File;
use ship_fanout::Database;

use crate::declarations::{manifest_of, model_of};
use crate::simulated_client::simulated_client;

#[derive(clap::Args)]
pub struct Options {
    /// The database that holds the declarations
    // A `String`, because clap would print a URL that it cannot parse, password and all.
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: String,

    /// The folder to write the client to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    parts: ship_client::Options,

    /// Add `sim.js`, with `SyncSim` for tests in Node
    #[arg(long, conflicts_with = "thin")]
    sim: bool,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let database = options.database_url.parse()?;
    let files = match options.sim {
        true => simulated_client(&model_of(&database).await?, &options.parts)?,
        false => client_of(&database, &options.parts).await?,
    };
    write(&files, &options.out)?;
    println!("wrote {} files to {}", files.len(), options.out.display());
    Ok(())
}

/// The client for the database's current declarations.
pub async fn client_of(database: &Database, parts: &ship_client::Options) -> anyhow::Result<Vec<File>> {
    Ok(ship_client::generate(&manifest_of(&database.connect().await?).await?, parts)?)
}

/// Leaves unchanged files alone, so that tools which watch the folder stay quiet.
pub fn write(files: &[File], folder: &Path) -> anyhow::Result<()> {
    ship_client::remove_stale(files, folder).with_context(|| format!("cannot clean {}", folder.display()))?;
    for file in files {
        let path = folder.join(&file.path);
        if fs::read_to_string(&path).is_ok_and(|existing| existing == file.contents) {
            continue;
        }
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, file.contents.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
