//! `ship test`: the app's own schema under seeded simulation.

mod limits;

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use serde_json::json;
use ship_client::File;
use ship_simulator::{Declared, Hints, Server};
use shiprel::model::Model;
use tokio::process::Command;

use crate::declarations::model_of;
use crate::dev::{DevDatabase, Script};
use crate::generate;
use crate::simulated_client::{read_model, simulated_client};

/// Apart from 1 and 2, so that a script can tell a broken law from a run that could not be made.
const BROKEN: u8 = 3;
const DEFAULT_SEEDS: u32 = 300;

#[derive(clap::Args)]
pub struct Options {
    /// A psql script with the tables and declarations, to build in a private Postgres and use in place of a database
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// The database that holds the declarations. No row of it is read or written
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    #[arg(required_unless_present_any = ["schema", "model_server"])]
    database_url: Option<String>,

    /// The first seed, and without --seeds the only one
    #[arg(long, value_name = "N")]
    seed: Option<u32>,

    /// How many seeds to run [default: 300]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seeds: Option<u32>,

    /// Print all that happens in the one seed
    #[arg(long, requires = "seed", conflicts_with = "seeds")]
    trace: bool,

    /// Play Postgres and the fanout for a simulator, on the standard streams
    #[arg(long, hide = true)]
    model_server: bool,
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    if options.model_server {
        return serve().map(|()| ExitCode::SUCCESS);
    }
    // Dropping the work stops a private Postgres and Node, and removes their folders.
    crate::signal::stop_requested()?.run_until_cancelled(simulate(options)).await.context("interrupted")?
}

async fn simulate(options: Options) -> anyhow::Result<ExitCode> {
    let first = options.seed.unwrap_or(1);
    let count = options.seeds.unwrap_or(if options.seed.is_some() { 1 } else { DEFAULT_SEEDS });
    first.checked_add(count - 1).with_context(|| format!("the last seed is {}", u32::MAX))?;
    let model = options.model().await?;
    let manifest = &model.manifest;
    if Declared::all(manifest).next().is_none()
        && manifest.mutations.is_empty()
        && manifest.tables.iter().all(|it| it.patch.is_none())
    {
        bail!("there is nothing to test: declare a query with ship.live, or a write with ship.mutation");
    }

    let folder = tempfile::Builder::new().prefix("ship-test-").tempdir()?;
    let mut client = simulated_client(&model, &Default::default())?;
    client.push(File { path: "test.js".into(), contents: include_str!("test.js").into() });
    generate::write(&client, folder.path())?;
    let mut node = Command::new("node");
    node.arg(folder.path().join("test.js")).env("SHIP", std::env::current_exe()?).kill_on_drop(true);
    node.arg(json!({ "first": first, "count": count, "trace": options.trace }).to_string());
    let status = node.status().await.context("cannot run node: ship test needs Node 20 or later on the PATH")?;
    match status.code() {
        Some(0) => {
            // A reader that has gone has no use for it.
            drop(write!(std::io::stdout(), "{}", limits::of(&model)));
            Ok(ExitCode::SUCCESS)
        }
        Some(code) if code == i32::from(BROKEN) => Ok(BROKEN.into()),
        _ => bail!("the simulator failed ({status})"),
    }
}

impl Options {
    async fn model(&self) -> anyhow::Result<Model> {
        let Some(schema) = &self.schema else {
            return model_of(&self.database_url.as_ref().expect("clap requires one of the two").parse()?).await;
        };
        let script = Script::read(schema)?;
        let mut database = DevDatabase::new(None, None)?;
        database.open(Some(&script)).await?;
        model_of(&database.url().parse()?).await
    }
}

/// The first line is the model. Each later one is answered with one line.
fn serve() -> anyhow::Result<()> {
    let (mut input, mut output) = (BufReader::new(std::io::stdin()), BufWriter::new(std::io::stdout()));
    let mut line = String::new();
    input.read_line(&mut line)?;
    let model = read_model(line.trim_end()).context("cannot read the model: run ship generate --sim again")?;
    let hints = Hints::of(&model);
    let mut server = Server::new(&model, &hints);
    loop {
        line.clear();
        if input.read_line(&mut line)? == 0 {
            return Ok(());
        }
        writeln!(output, "{}", server.answer(&line))?;
        if input.buffer().is_empty() {
            output.flush()?;
        }
    }
}
