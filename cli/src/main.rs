//! The `ship` command.

mod dev;
mod fanout;
mod generate;
mod signal;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

/// Makes a Postgres application multiplayer, with no backend code.
#[derive(Parser)]
#[command(name = "ship", version)]
enum Command {
    /// Run a private Postgres, the fanout and the generator, and reload when the schema changes
    Dev(dev::Options),
    /// Stream a database's changes to its clients, and apply their writes
    Fanout(ship_fanout::Config),
    /// Write the client for a database's declarations
    Generate(generate::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("SHIP_LOG").unwrap_or_else(|_| "warn,ship=info".into()))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();

    let outcome = match command {
        Command::Dev(options) => dev::run(options).await,
        Command::Fanout(config) => fanout::run(config).await,
        Command::Generate(options) => generate::run(options).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
