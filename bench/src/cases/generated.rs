//! The generated client, and a fanout for it.

use std::path::PathBuf;

use tokio::process::Command;

use crate::process::printed_by;
use crate::stack::{Fanout, SOURCES, Stack};

pub struct Generated<'a> {
    stack: &'a Stack,
    pub fanout: Fanout,
    pub folder: PathBuf,
}

impl<'a> Generated<'a> {
    pub async fn start(stack: &'a Stack) -> anyhow::Result<Self> {
        let (fanout, folder) = (stack.fanout().await?, stack.output.join("client"));
        printed_by(stack.ship("generate").arg("--out").arg(&folder)).await?;
        Ok(Self { stack, fanout, folder })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.fanout.endpoint.address)
    }

    /// The numbers that a script prints, which runs as the member of the project with 100,000 items.
    pub async fn run(&self, script: &str, first: &[&str]) -> anyhow::Result<Vec<f64>> {
        let last = [self.url(), self.fanout.endpoint.token("2")?, self.stack.project(2).await?];
        numbers(&printed_by(node().arg(format!("{SOURCES}/{script}")).args(first).arg(&self.folder).args(last)).await?)
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        self.fanout.stop().await
    }
}

/// The same Node as Zero's client has, if that is run.
pub fn node() -> Command {
    Command::new(std::env::var_os("ZERO_NODE").unwrap_or_else(|| "node".into()))
}

pub fn numbers(printed: &str) -> anyhow::Result<Vec<f64>> {
    Ok(printed.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
}
