//! `ship sync`: what the declarations promise to clients, and what a migration does to that.

mod bundle;
mod demotions;
mod diff;
mod fate;
mod queries;
mod report;
mod slots;
mod source;
mod text;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};

use self::diff::Diff;
use self::source::Source;

/// Apart from 1 and 2, so that a script can tell a break from a comparison that could not be made.
const BREAKS: u8 = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each write's kind and contract, each query, and how each table is routed
    Report {
        /// Also measure the generated client, minified and gzipped; needs Node.js
        #[arg(long)]
        bundle: bool,

        #[command(flatten)]
        options: Options,
    },
    /// Show what has changed for deployed clients and their queued writes; exit with 3 on a break
    Diff {
        /// The earlier state: a git revision of --schema, a saved `report --json`, a schema file or a database's URL
        #[arg(long, value_name = "REF")]
        against: String,

        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
pub struct Options {
    /// A psql script with the tables and declarations, to build in a private Postgres and use in place of a database
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// The database that holds the declarations
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL", required_unless_present = "schema")]
    database_url: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(command: Command) -> anyhow::Result<ExitCode> {
    // Dropping the work stops a private Postgres and removes its folder.
    let Some(outcome) = crate::signal::stop_requested()?.run_until_cancelled(answer(command)).await else {
        bail!("interrupted");
    };
    let (output, code) = outcome?;
    match writeln!(std::io::stdout(), "{}", output.trim_end()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(code),
    }
}

async fn answer(command: Command) -> anyhow::Result<(String, ExitCode)> {
    match command {
        Command::Report { bundle, options } => {
            let mut report = options.source().report().await?;
            if bundle {
                report.bundles = bundle::receipt(&report.manifest).await?;
            }
            Ok((options.render(&report, text::report)?, ExitCode::SUCCESS))
        }
        Command::Diff { against, options } => {
            let earlier = Source::named(&against, options.schema.as_deref())?;
            let before = earlier.report().await.context("cannot read what --against names")?;
            let diff = Diff::between(&before, &options.source().report().await?);
            Ok((options.render(&diff, text::diff)?, if diff.breaks() > 0 { BREAKS.into() } else { ExitCode::SUCCESS }))
        }
    }
}

impl Options {
    fn source(&self) -> Source {
        let database = || Source::Database(self.database_url.clone().expect("clap requires one of the two"));
        self.schema.clone().map_or_else(database, Source::Schema)
    }

    fn render<T: serde::Serialize>(&self, result: &T, as_text: fn(&T) -> String) -> anyhow::Result<String> {
        Ok(if self.json { serde_json::to_string_pretty(result)? } else { as_text(result) })
    }
}
