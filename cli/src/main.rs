//! The `ship` command.

mod declarations;
mod dev;
mod doctor;
mod environment;
mod fanout;
mod generate;
mod signal;
mod simulated_client;
mod sync;
mod test;
mod token;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Makes a Postgres application multiplayer, with no backend code.
#[derive(Parser)]
#[command(name = "ship", version)]
struct Ship {
    #[command(subcommand)]
    command: Command,

    /// How the log is written to stderr
    #[arg(long, env = "SHIP_LOG_FORMAT", global = true, ignore_case = true, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a private Postgres, the fanout and the generator, and reload when the schema changes
    Dev(dev::Options),
    /// Check a database for the fanout, and say how to fix what is wrong; exit with 3 if one could not serve it
    Doctor(ship_fanout::Access),
    /// Stream a database's changes to its clients, and apply their writes
    Fanout(Box<ship_fanout::Config>),
    /// Write the client for a database's declarations
    Generate(generate::Options),
    /// Show what the declarations promise to clients, and what a migration does to that
    #[command(subcommand)]
    Sync(sync::Command),
    /// Run the generated client under seeded faults, and check the laws; exit with 3 if one breaks
    Test(test::Options),
    /// Print a token for a user, signed with the fanout's secret and good for a day
    Token(token::Options),
}

fn main() -> ExitCode {
    // SAFETY: the runtime has not started its threads.
    unsafe { environment::normalize(&Ship::command()) };
    run(Ship::parse())
}

#[tokio::main]
async fn run(Ship { command, log_format }: Ship) -> ExitCode {
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("SHIP_LOG").unwrap_or_else(|_| "warn,ship=info".into()))
        .with_writer(std::io::stderr)
        .with_target(false);
    match log_format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }

    let succeeded = |()| ExitCode::SUCCESS;
    let outcome = match command {
        Command::Dev(options) => dev::run(options).await.map(succeeded),
        Command::Doctor(access) => doctor::run(access).await,
        Command::Fanout(config) => fanout::run(*config).await.map(succeeded),
        Command::Generate(options) => generate::run(options).await.map(succeeded),
        Command::Sync(command) => sync::run(command).await,
        Command::Test(options) => test::run(options).await,
        Command::Token(options) => token::run(options).map(succeeded),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
