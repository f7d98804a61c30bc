//! One write, one subscriber, and an otherwise idle machine.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::time::sleep;

use super::{Rename, fresh_title, zero};
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::Stack;

const WARM_UP: usize = 50;
const WRITES: usize = 1000;
/// Lets every process go to sleep between writes, as it would in use.
const PAUSE: Duration = Duration::from_millis(2);

/// From the UPDATE's return to the row's arrival.
pub async fn commit_to_client(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let (fanout, rename) = (stack.fanout().await?, Rename::in_table(stack, "items").await?);
    let mut stream = fanout.endpoint.subscribe("1", "reader", &stack.project(1).await?, 100).await?;
    let mut samples = Samples::default();
    for round in 0..WARM_UP + WRITES {
        sleep(PAUSE).await;
        let title = fresh_title();
        rename.to(&title).await?;
        let committed = Instant::now();
        stream.until_title(&title).await?;
        if round >= WARM_UP {
            samples.push_time(committed.elapsed());
        }
    }
    fanout.stop().await?;
    let figure = |name, ship| Figure {
        name,
        ship,
        floor: None,
        unit: Unit::Milliseconds,
        target: zero::COMMIT_TO_CLIENT_MS / 10.0,
    };
    Ok(vec![figure("commit_to_client", samples.median()), figure("commit_to_client_p99", samples.percentile(99))])
}

/// From posting a mutation to the frame that settles it. The floor is a bare UPDATE.
pub async fn write_to_confirm(stack: &Stack) -> anyhow::Result<Figure> {
    let (fanout, bare) = (stack.fanout().await?, Rename::in_table(stack, "plain_items").await?);
    let (mut writer, items) = (fanout.endpoint.writer("1").await?, stack.ids(1, 1).await?);
    let mut stream = fanout.endpoint.subscribe("1", &writer.client, &stack.project(1).await?, 100).await?;
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for round in 0..WARM_UP + WRITES {
        let title = fresh_title();
        sleep(PAUSE).await;
        let started = Instant::now();
        let confirm = async { anyhow::Ok((stream.until_title(&title).await?, started.elapsed())) };
        let ((), (settled, confirmed)) =
            tokio::try_join!(writer.rename(1, writer.sent, |_| (&items[0], title.clone())), confirm)?;
        ensure!(settled == Some(writer.sent), "the receipt did not come with the row");

        sleep(PAUSE).await;
        let started = Instant::now();
        bare.to(&title).await?;
        if round >= WARM_UP {
            floor.push_time(started.elapsed());
            ship.push_time(confirmed);
        }
    }
    fanout.stop().await?;
    let target = zero::WRITE_TO_CONFIRM_MS / 10.0;
    Ok(Figure {
        name: "write_to_confirm",
        ship: ship.median(),
        floor: Some(floor.median()),
        unit: Unit::Milliseconds,
        target,
    })
}
