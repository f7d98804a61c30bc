//! Runs a script against the generated client, as the member of the project with 100,000 items.

use tokio::process::Command;

use crate::process::printed_by;
use crate::stack::{Fanout, SOURCES, Stack};

pub struct Generated {
    fanout: Fanout,
    /// The client's folder, the server, a token and the project.
    arguments: [String; 4],
}

impl Generated {
    pub async fn start(stack: &Stack) -> anyhow::Result<Self> {
        let (fanout, folder) = (stack.fanout().await?, stack.output.join("client"));
        printed_by(stack.ship("generate").arg("--out").arg(&folder)).await?;
        let (url, token) = (format!("http://{}", fanout.endpoint.address), fanout.endpoint.token("2")?);
        Ok(Self { fanout, arguments: [folder.display().to_string(), url, token, stack.project(2).await?] })
    }

    /// The numbers that the script prints.
    pub async fn run(&self, script: &str, first: &[&str]) -> anyhow::Result<Vec<f64>> {
        // The same Node as Zero's client has, if that is run.
        let mut node = Command::new(std::env::var_os("ZERO_NODE").unwrap_or_else(|| "node".into()));
        let printed = printed_by(node.arg(format!("{SOURCES}/{script}")).args(first).args(&self.arguments)).await?;
        numbers(&printed)
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        self.fanout.stop().await
    }
}

pub fn numbers(printed: &str) -> anyhow::Result<Vec<f64>> {
    Ok(printed.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
}
