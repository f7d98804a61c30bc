//! The generated client's first load of 100,000 rows, in a new Node process. The floor is `COPY`.

use std::pin::pin;
use std::time::Instant;

use anyhow::{bail, ensure};
use futures_util::TryStreamExt;

use super::generated::{Generated, numbers};
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::Stack;
use crate::zero::{AFTERMATH, Zero};

const ROWS: usize = 100_000;
const ROUNDS: usize = 5;

pub async fn run(stack: &Stack) -> anyhow::Result<Figure> {
    let client = Generated::start(stack).await?;
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        let [elapsed, rows] = client.run("cold.mjs", &[]).await?[..] else { bail!("the client printed no result") };
        ensure!(rows as usize == ROWS, "the client has {rows} rows");
        ship.push(elapsed);

        let started = Instant::now();
        let copy =
            pin!(stack.sql.copy_out("COPY (SELECT * FROM plain_items WHERE project_id = id(0, 2)) TO STDOUT").await?);
        ensure!(copy.try_fold(0, async |count, _| Ok(count + 1)).await? == ROWS, "COPY missed rows");
        floor.push_time(started.elapsed());
    }
    client.stop().await?;
    let zero = Zero::run(stack, async |zero| {
        let mut samples = Samples::default();
        for _ in 0..3 {
            let [elapsed, rows] = numbers(&zero.script("cold.mjs", &stack.project(2).await?).await?)?[..] else {
                bail!("Zero's client printed no result")
            };
            ensure!(rows as usize == ROWS, "Zero's client has {rows} rows");
            samples.push(elapsed);
            tokio::time::sleep(AFTERMATH).await;
        }
        Ok(samples.median())
    });
    Ok(Figure::new("cold_100k", ship.median(), Unit::Milliseconds)
        .beside(floor.median())
        .against_zero(zero.await?, 10.0))
}
