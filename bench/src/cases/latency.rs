//! One write, one subscriber, and an otherwise idle machine.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::time::sleep;

use super::variant::Variant;
use crate::client::{Rows, Stream, Writer};
use crate::rename::{Rename, fresh_title};
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::Stack;
use crate::zero::Zero;

const WARM_UP: usize = 300;
const WRITES: usize = 1000;
/// Lets every process go to sleep between writes, as it would in use.
const PAUSE: Duration = Duration::from_millis(2);

/// From the UPDATE's return to the row's arrival, and from its start.
pub async fn commit_to_client(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let (fanout, rename) = (stack.fanout().await?, Rename::in_table(&stack.sql, "items").await?);
    let mut stream = fanout.endpoint.subscribe("1", "reader", &stack.items_of(1).await?, 100).await?;
    let mut samples = Samples::default();
    time_arrivals(&rename, &mut stream, &mut samples).await?;
    fanout.stop().await?;
    let zero = Zero::run(stack, async |zero| {
        let (mut socket, mut samples) = (zero.subscribe(&stack.project(1).await?, 100).await?, Samples::default());
        time_arrivals(&Rename::in_table(&zero.sql, "items").await?, &mut socket, &mut samples).await?;
        Ok(samples)
    });
    let zero = zero.await?;
    let whole = (samples.with_writes(), zero.as_ref().map(Samples::with_writes));
    let figure = |name, (ours, theirs): &(Samples, Option<Samples>), percent| {
        let theirs = theirs.as_ref().map(|samples| samples.percentile(percent));
        Figure::new(name, ours.percentile(percent), Unit::Milliseconds).against_zero(theirs, 10.0)
    };
    let after_commit = (samples, zero);
    Ok(vec![
        figure("update_to_client", &whole, 50),
        figure("update_to_client_p99", &whole, 99),
        figure("commit_to_client", &after_commit, 50).uncharted(),
        figure("commit_to_client_p99", &after_commit, 99).uncharted(),
    ])
}

/// The same beside 10,000 subscriptions to other topics. The floor is with none, before and after.
pub async fn beside_unrelated(stack: &Stack, variant: Variant) -> anyhow::Result<Figure> {
    let (fanout, rename) = (variant.fanout(stack).await?, variant.rename(stack).await?);
    let (endpoint, user) = (&fanout.endpoint, &stack.ids(-2, 1).await?[0]);
    let mut stream = endpoint.subscribe(user, "reader", &variant.query(stack, 1).await?, 100).await?;
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    time_arrivals(&rename, &mut stream, &mut floor).await?;

    let mut unrelated = Vec::new();
    for _ in 0..10 {
        unrelated.extend(variant.subscribe_others(stack, endpoint, 1000).await?);
    }
    time_arrivals(&rename, &mut stream, &mut ship).await?;
    drop(unrelated);
    time_arrivals(&rename, &mut stream, &mut floor).await?;
    fanout.stop().await?;
    Ok(Figure::against_floor(variant.name("unrelated_10k"), ship.median(), floor.median(), 1.2))
}

pub async fn time_arrivals(rename: &Rename<'_>, stream: &mut impl Rows, samples: &mut Samples) -> anyhow::Result<()> {
    for round in 0..WARM_UP + WRITES {
        sleep(PAUSE).await;
        let (title, started) = (fresh_title(), Instant::now());
        rename.to(&title).await?;
        let committed = Instant::now();
        stream.until_title(&title).await?;
        if round >= WARM_UP {
            samples.push_after((committed - started, committed.elapsed()));
        }
    }
    Ok(())
}

/// From posting a mutation to the frame that settles it. The floor is a bare UPDATE.
pub async fn write_to_confirm(stack: &Stack) -> anyhow::Result<Figure> {
    let (fanout, bare) = (stack.fanout().await?, Rename::in_table(&stack.sql, "plain_items").await?);
    let (mut writer, items) = (fanout.endpoint.writer("1").await?, stack.ids(1, 1).await?);
    let mut stream = fanout.endpoint.subscribe("1", &writer.client, &stack.items_of(1).await?, 100).await?;
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for round in 0..WARM_UP + WRITES {
        sleep(PAUSE).await;
        let confirmed = confirm(&mut writer, &mut stream, &items[0]).await?;

        sleep(PAUSE).await;
        let (title, started) = (fresh_title(), Instant::now());
        bare.to(&title).await?;
        if round >= WARM_UP {
            floor.push_time(started.elapsed());
            ship.push_time(confirmed);
        }
    }
    fanout.stop().await?;
    let zero = Zero::run(stack, async |zero| {
        let (mut socket, mut samples) = (zero.subscribe(&stack.project(1).await?, 100).await?, Samples::default());
        for round in 0..WARM_UP + WRITES {
            sleep(PAUSE).await;
            let (title, started) = (fresh_title(), Instant::now());
            socket.rename(&items[0], &title).await?;
            ensure!(socket.until_title(&title).await? == Some(socket.sent), "the receipt did not come with the row");
            if round >= WARM_UP {
                samples.push_time(started.elapsed());
            }
        }
        Ok(samples.median())
    });
    Ok(Figure::new("write_to_confirm", ship.median(), Unit::Milliseconds)
        .beside(floor.median())
        .against_zero(zero.await?, 10.0))
}

/// Renames a row that the writer's stream holds, and gives the time until the receipt.
pub async fn confirm(writer: &mut Writer, stream: &mut Stream, id: &str) -> anyhow::Result<Duration> {
    let (title, started) = (fresh_title(), Instant::now());
    let receipt = async { anyhow::Ok((stream.until_title(&title).await?, started.elapsed())) };
    let ((), (settled, confirmed)) = tokio::try_join!(writer.rename(1, writer.sent, |_| (id, title.clone())), receipt)?;
    ensure!(settled == Some(writer.sent), "the receipt did not come with the row");
    Ok(confirmed)
}
