//! `ship dev`: a private Postgres, the fanout and the generator, kept in step with a schema file.

mod cluster;
mod database;
mod installation;
mod options;
mod overlay;
mod routes;
mod script;
mod server;
mod settings;
mod store;

use anyhow::{bail, ensure};

pub use self::database::DevDatabase;
pub use self::options::Options;
pub use self::script::Script;
use self::server::Server;
use self::settings::Settings;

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
