//! Child processes.

use std::process::Stdio;

use anyhow::{Context, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub async fn printed_by(command: &mut Command) -> anyhow::Result<String> {
    let output = command.kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Returns the rest of the first line that starts with `prefix`.
pub async fn spawn_until(mut command: Command, prefix: &str) -> anyhow::Result<(Child, String)> {
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().context("cannot run a server")?;
    let mut lines = BufReader::new(child.stdout.as_mut().context("no output")?).lines();
    loop {
        let line = lines.next_line().await?.context("a server stopped before it was ready")?;
        if let Some(rest) = line.strip_prefix(prefix) {
            return Ok((child, rest.to_owned()));
        }
    }
}

pub async fn stop(mut child: Child) -> anyhow::Result<()> {
    kill(Pid::from_raw(child.id().context("ship stopped early")?.cast_signed()), Signal::SIGTERM)?;
    ensure!(child.wait().await?.success(), "ship did not stop cleanly");
    Ok(())
}

/// It and all that it has started.
pub fn family(child: &Child) -> Vec<Pid> {
    fn from(process: i32) -> Vec<Pid> {
        let threads = std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
        let children = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
        let children: String = children.collect();
        children.split_whitespace().flat_map(str::parse).flat_map(from).chain([Pid::from_raw(process)]).collect()
    }
    child.id().map(|id| from(id.cast_signed())).unwrap_or_default()
}

/// Of the whole family. A shared page counts in part for each process that has it.
pub fn memory_bytes(child: &Child) -> anyhow::Result<u64> {
    let bytes = |process| {
        let sizes = std::fs::read_to_string(format!("/proc/{process}/smaps_rollup"))?;
        let kilobytes = sizes.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"));
        Ok(1024 * kilobytes.context("the kernel gives no size")?.trim().parse::<u64>()?)
    };
    family(child).into_iter().map(bytes).sum()
}
