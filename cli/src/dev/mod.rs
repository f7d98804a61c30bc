//! `ship dev`: a private Postgres, the fanout and the generator, kept in step with a schema file.

mod cluster;
mod database;
mod installation;
mod overlay;
mod routes;
mod script;
mod server;
mod store;

use std::path::PathBuf;

use anyhow::{bail, ensure};

pub use self::database::DevDatabase;
pub use self::script::Script;
use self::server::{Server, Settings};

#[derive(clap::Args)]
#[command(
    after_help = "The variables of `ship fanout` apply too, such as SHIP_ROLE, SHIP_PRE_REQUEST and SHIP_CORS_ORIGINS."
)]
pub struct Options {
    /// A psql script with the tables and declarations; saving it reloads
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// A psql script that fills a new database
    #[arg(long, value_name = "FILE")]
    seed: Option<PathBuf>,

    /// A folder of files to serve at /
    #[arg(long, value_name = "DIR")]
    app: Option<PathBuf>,

    /// Also write the generated client to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// The port to serve on; 0 takes any [default: 4700, or any if that is busy]
    #[arg(long, value_name = "N")]
    port: Option<u16>,

    /// Keep the database in this folder [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,

    /// Run only Postgres, for use with a `ship fanout` of your own
    #[arg(long, conflicts_with_all = ["app", "out", "port", "offline"])]
    no_fanout: bool,

    /// Give the client at /sync/ an airplane switch and an overlay; the one in --out never has them
    #[arg(long, conflicts_with = "thin")]
    offline: bool,

    #[command(flatten)]
    parts: ship_client::Options,

    /// The secret that signs tokens [default: a random one]
    #[arg(long, env = "SHIP_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    jwt_secret: Option<String>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let stop = crate::signal::stop_requested()?;
    let schema = options.schema.as_deref().map(Script::read).transpose()?;
    let seed = options.seed.as_deref().map(Script::read).transpose()?;
    if let Some(app) = &options.app {
        ensure!(app.is_dir(), "--app {} is not a folder", app.display());
    }
    let settings = (!options.no_fanout).then(|| Settings::new(&options)).transpose()?;
    let mut database = DevDatabase::new(options.data.as_deref(), seed)?;
    tracing::info!("Postgres logs to {}", database.log().display());

    let mut server = None;
    let outcome = stop.run_until_cancelled(serve(&mut database, &mut server, settings.as_ref(), schema)).await;
    // Postgres waits for its replication readers, so the fanout goes first.
    if let Some(server) = server {
        server.stop().await;
    }
    database.stop().await;
    outcome.unwrap_or(Ok(()))
}

/// Runs until something fails. The caller owns what is running, so that it can stop it at any point.
async fn serve(
    database: &mut DevDatabase,
    server: &mut Option<Server>,
    settings: Option<&Settings>,
    mut schema: Option<Script>,
) -> anyhow::Result<()> {
    database.open(schema.as_ref()).await?;
    if let Some(settings) = settings {
        *server = Some(Server::start(settings, &database.url()).await?);
        println!("Ship Sync is ready at http://{}", settings.address);
    }
    println!("DATABASE_URL={}", database.url());

    loop {
        let edited = tokio::select! {
            edited = script::next_edit(schema.as_ref()) => schema.insert(edited),
            error = database.failure() => bail!(error),
        };
        let outcome = match database.build(Some(edited)).await {
            Ok(next) => {
                if let Some(server) = server.take() {
                    server.stop().await;
                }
                let outcome = database.replace_with(next).await?;
                if let Some(settings) = settings {
                    *server = Some(Server::start(settings, &database.url()).await?);
                }
                outcome
            }
            Err(error) => Err(error),
        };
        match outcome {
            Ok(()) => println!("Reloaded {edited}"),
            Err(error) => eprintln!("error: {error:#}\nStill running the previous schema."),
        }
    }
}
