//! One commit to the last of many subscribers, who are 1,000 users.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::stream::iter;
use futures_util::{StreamExt, TryStreamExt};
use ship_fanout::Database;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

use super::variant::{FIRST_OTHER, Variant};
use crate::bare::Bare;
use crate::client::{Endpoint, Rows, Stream};
use crate::rename::{Rename, fresh_title};
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::Stack;
use crate::zero::{Socket, Zero};

const SUBSCRIBERS: usize = 1000;
const ROUNDS: usize = 100;
const PAUSE: Duration = Duration::from_millis(10);

pub async fn beside_zero(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let mut whole = None;
    let each = Variant::each(async |variant| {
        let (figure, samples) = measure(stack, variant, SUBSCRIBERS).await?;
        whole.get_or_insert(samples.with_writes().median());
        Ok(figure)
    });
    let mut figures = each.await?;
    let zero = Zero::run(stack, async |zero| {
        let (mut sockets, rename) = (zero_crowd(stack, zero).await?, Rename::in_table(&zero.sql, "items").await?);
        let mut samples = Samples::default();
        time_rounds(&mut sockets, 11, &mut samples, async |title| rename.to(title).await).await?;
        Ok((samples.median(), samples.with_writes().median()))
    });
    let (after_commit, zero_whole) = zero.await?.unzip();
    let whole = Figure::new("update_to_1k", whole.expect("there are variants"), Unit::Milliseconds);
    let first = figures.remove(0).against_zero(after_commit, 100.0).uncharted();
    Ok([whole.against_zero(zero_whole, 10.0), first].into_iter().chain(figures).collect())
}

pub async fn run(stack: &Stack, variant: Variant, count: usize) -> anyhow::Result<Figure> {
    Ok(measure(stack, variant, count).await?.0)
}

async fn measure(stack: &Stack, variant: Variant, count: usize) -> anyhow::Result<(Figure, Samples)> {
    let (fanout, rename) = (variant.fanout(stack).await?, variant.rename(stack).await?);
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    // In turn, since a process may not have the sockets of both.
    for _ in 0..4 {
        let mut streams = subscribe_all(stack, variant, &fanout.endpoint, count, 100).await?;
        time_rounds(&mut streams, ROUNDS / 4, &mut ship, async |title| rename.to(title).await).await?;
        drop(streams);
        let mut bare = Bare::start(count).await?;
        let mut streams = subscribe_all(stack, variant, &bare.endpoint, count, 0).await?;
        time_rounds(&mut streams, ROUNDS / 4, &mut floor, async |title| bare.broadcast(title).await).await?;
    }
    fanout.stop().await?;
    let name = variant.name(&format!("fanout_{}k", count / 1000));
    Ok((Figure::against_floor(name, ship.median(), floor.median(), 1.5), ship))
}

/// Of the service, with all those subscribers.
pub async fn memory(stack: &Stack) -> anyhow::Result<Figure> {
    let fanout = stack.fanout().await?;
    let streams = subscribe_all(stack, Variant::FIRST, &fanout.endpoint, SUBSCRIBERS, 100).await?;
    let ship = fanout.memory_bytes()? as f64 / 1e6;
    drop(streams);
    fanout.stop().await?;
    let zero = Zero::run(stack, async |zero| {
        let _sockets = zero_crowd(stack, zero).await?;
        Ok(zero.memory_bytes()? as f64 / 1e6)
    });
    Ok(Figure::new("memory_1k", ship, Unit::Megabytes).against_zero(zero.await?, 30.0))
}

async fn zero_crowd(stack: &Stack, zero: &Zero) -> anyhow::Result<Vec<Socket>> {
    let project = stack.project(1).await?;
    iter(0..SUBSCRIBERS).map(|_| zero.subscribe(&project, 100)).buffer_unordered(25).try_collect().await
}

pub async fn time_rounds(
    streams: &mut Vec<impl Rows>,
    rounds: usize,
    samples: &mut Samples,
    mut write: impl AsyncFnMut(&str) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    for _ in 0..rounds {
        let title = fresh_title();
        samples.push_after(until_all_have(streams, &title, write(&title)).await?);
    }
    Ok(())
}

/// The same while subscribed members of other groups leave and return, 100 times a second. The
/// floor is with no such changes.
pub async fn under_churn(stack: &Stack, variant: Variant) -> anyhow::Result<Figure> {
    const CHURNING: i32 = 16;
    let (fanout, rename) = (variant.fanout(stack).await?, variant.rename(stack).await?);
    let mut streams = subscribe_all(stack, variant, &fanout.endpoint, SUBSCRIBERS, 100).await?;
    let mut others = variant.subscribe_others(stack, &fanout.endpoint, CHURNING).await?;
    let admin = stack.url.parse::<Database>()?.connect().await?;
    let toggle = admin.prepare(variant.toggle_member()).await?;

    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    let mut measure = async |samples: &mut Samples| {
        let title = fresh_title();
        samples.push_after(until_all_have(&mut streams, &title, rename.to(&title)).await?);
        anyhow::Ok(())
    };
    for _ in 0..4 {
        let is_churning = Cell::new(true);
        let churn = async {
            let mut ticks = interval(Duration::from_millis(10));
            while is_churning.get() {
                // Everyone leaves, and then everyone returns.
                for group in (FIRST_OTHER..FIRST_OTHER + CHURNING).cycle().take(2 * CHURNING as usize) {
                    ticks.tick().await;
                    admin.execute(&toggle, &[&group]).await?;
                }
            }
            anyhow::Ok(())
        };
        let busy = async {
            for _ in 0..ROUNDS / 4 {
                measure(&mut ship).await?;
            }
            is_churning.set(false);
            Ok(())
        };
        tokio::try_join!(churn, busy)?;
        for _ in 0..ROUNDS / 4 {
            measure(&mut floor).await?;
        }
    }
    for stream in &mut others {
        let mut backfilled = 0;
        while backfilled < 100 {
            stream.next_commit(|_| backfilled += 1).await?;
        }
    }
    fanout.stop().await?;
    Ok(Figure::against_floor(variant.name("access_churn"), ship.median(), floor.median(), 2.0))
}

async fn subscribe_all(
    stack: &Stack,
    variant: Variant,
    endpoint: &Endpoint,
    count: usize,
    rows: usize,
) -> anyhow::Result<Vec<Stream>> {
    let (users, query) = (stack.ids(-2, SUBSCRIBERS as i32).await?, variant.query(stack, 1).await?);
    let opening = users.iter().cycle().take(count).map(|user| endpoint.subscribe(user, "reader", &query, rows));
    iter(opening).buffer_unordered(SUBSCRIBERS).try_collect().await
}

/// The time of `write`, and from its end to the title's arrival on the last stream.
pub async fn until_all_have(
    streams: &mut Vec<impl Rows>,
    title: &str,
    write: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<(Duration, Duration)> {
    let mut readers = JoinSet::new();
    for mut stream in streams.drain(..) {
        let title = title.to_owned();
        readers.spawn(async move { stream.until_title(&title).await.map(|_| (stream, Instant::now())) });
    }
    sleep(PAUSE).await;
    let started = Instant::now();
    write.await?;
    let (written, mut longest) = (Instant::now(), Duration::ZERO);
    for reader in readers.join_all().await {
        let (stream, arrived) = reader?;
        longest = longest.max(arrived - written);
        streams.push(stream);
    }
    Ok((written - started, longest))
}
