//! Measures Ship Sync as users run it, beside the floor of each case. Run it with `make bench`.

mod bare;
mod cases;
mod client;
mod process;
mod rename;
mod replica;
mod report;
mod samples;
mod stack;
mod zero;

use std::time::Duration;

use anyhow::Context;
use clap::{Parser, ValueEnum};

use crate::cases::{Case, Databases, Size};

const CASE_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Parser)]
struct Options {
    /// The cases to run. With none, all run
    cases: Vec<Case>,

    /// Runs the issue tracker's cases on few rows and viewers, to see that they work. It writes no results
    #[arg(long)]
    small: bool,

    #[arg(long, hide = true)]
    bare: Option<usize>,
}

// One thread leaves the other cores to the servers.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Options { cases, small, bare } = Options::parse();
    let cases = if cases.is_empty() { Case::value_variants() } else { &cases };
    rlimit::increase_nofile_limit(u64::MAX)?;
    if let Some(subscribers) = bare {
        return bare::serve(subscribers);
    }
    let mut databases = Databases::new(if small { Size::SMALL } else { Size::FULL });
    report::print_heading();
    let mut all = Vec::new();
    for case in cases {
        let figures =
            tokio::time::timeout(CASE_TIMEOUT, case.run(&mut databases)).await.context("the case timed out")??;
        figures.iter().for_each(report::print);
        all.extend(figures);
    }
    if !small {
        report::write(&all, &stack::output()?)?;
    }
    databases.stop().await
}
