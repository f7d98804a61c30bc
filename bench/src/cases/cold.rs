//! The generated client's first load of 100,000 rows, in a new Node process. The floor is `COPY`.

use std::pin::pin;
use std::time::Instant;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use tokio::process::Command;

use super::zero;
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::{SOURCES, Stack, printed_by};

const ROWS: usize = 100_000;
const ROUNDS: usize = 5;

pub async fn run(stack: &Stack) -> anyhow::Result<Figure> {
    let (fanout, project, client) = (stack.fanout().await?, stack.project(2).await?, stack.output.join("client"));
    printed_by(stack.ship("generate").arg("--out").arg(&client)).await?;
    let mut node = Command::new("node");
    node.arg(format!("{SOURCES}/cold.mjs")).arg(client);
    node.args([format!("http://{}", fanout.endpoint.address), fanout.endpoint.token("2")?, project]);

    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        let printed = printed_by(&mut node).await?;
        let (elapsed, rows) = printed.trim().split_once(' ').context("the client printed no result")?;
        ensure!(rows.parse() == Ok(ROWS), "the client has {rows} rows");
        ship.push(elapsed.parse()?);

        let started = Instant::now();
        let copy =
            pin!(stack.sql.copy_out("COPY (SELECT * FROM plain_items WHERE project_id = id(0, 2)) TO STDOUT").await?);
        ensure!(copy.try_fold(0, async |count, _| Ok(count + 1)).await? == ROWS, "COPY missed rows");
        floor.push_time(started.elapsed());
    }
    fanout.stop().await?;
    let target = zero::COLD_100K_MS / 10.0;
    Ok(Figure {
        name: "cold_100k".into(),
        ship: ship.median(),
        floor: Some(floor.median()),
        unit: Unit::Milliseconds,
        target,
    })
}
