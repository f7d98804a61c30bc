//! Every feature through one interface, at its usual size and at ten times that.

use anyhow::Context;
use tokio::process::Command;

use super::generated::numbers;
use crate::process::printed_by;
use crate::report::Figure;
use crate::stack::{SOURCES, Stack};

/// How far past its job a time may grow. Caches and the garbage collector take that much.
const SLACK: f64 = 2.0;

/// The floor is the time at the usual size, times the growth of the job.
pub async fn run(stack: &Stack, interface: &str) -> anyhow::Result<Vec<Figure>> {
    let mut node = Command::new("node");
    let printed =
        printed_by(node.arg(format!("{SOURCES}/survey/run.mjs")).arg(stack.program("ship")).arg(interface)).await?;
    let figure = |line: &str| {
        let (name, rest) = line.split_once(' ')?;
        let [growth, usual, tenfold] = numbers(rest).ok()?[..] else { return None };
        Some(Figure::against_floor(name.into(), tenfold, growth * usual, SLACK))
    };
    printed.lines().map(|line| figure(line).with_context(|| format!("the survey printed {line:?}"))).collect()
}
