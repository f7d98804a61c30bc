//! 100,000 updates by key, in transactions of 1,000. The floor is the same SQL on the unsynced twin.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio_postgres::Client;
use uuid::Uuid;

use crate::client::{Item, Rows};
use crate::report::Figure;
use crate::samples::Samples;
use crate::stack::Stack;
use crate::zero::{AFTERMATH, Zero};

const ROWS: usize = 100_000;
const ROWS_PER_TRANSACTION: usize = 1000;
const ROUNDS: usize = 5;

/// Until a subscriber has every update.
pub async fn to_subscriber(stack: &Stack) -> anyhow::Result<Figure> {
    let ours = compare(stack, "bulk_100k", 2.0, async |ids, qty| {
        let fanout = stack.fanout().await?;
        let stream = fanout.endpoint.subscribe("2", "reader", &stack.items_of(2).await?, ROWS).await?;
        let elapsed = until_all_arrive(&stack.sql, stream, ids, qty).await?;
        fanout.stop().await?;
        Ok(elapsed)
    });
    let ours = ours.await?;
    let zero = Zero::run(stack, async |zero| {
        let socket = zero.subscribe(&stack.project(2).await?, ROWS).await?;
        tokio::time::sleep(AFTERMATH).await;
        Ok(until_all_arrive(&zero.sql, socket, &ids(stack).await?, -1).await?.as_secs_f64() * 1000.0)
    });
    Ok(ours.against_zero(zero.await?, 1.0))
}

async fn until_all_arrive(sql: &Client, mut rows: impl Rows, ids: &[Uuid], qty: i32) -> anyhow::Result<Duration> {
    let started = Instant::now();
    let read = async {
        let mut updated = 0;
        while updated < ROWS {
            rows.next_commit(|row| updated += usize::from(Item::of(row).qty == qty)).await?;
        }
        anyhow::Ok(started.elapsed())
    };
    Ok(tokio::try_join!(update(sql, "items", ids, qty), read)?.1)
}

async fn ids(stack: &Stack) -> anyhow::Result<Vec<Uuid>> {
    Ok(stack.ids(2, ROWS as i32).await?.iter().map(|id| id.parse()).collect::<Result<_, _>>()?)
}

/// With no fanout: the cost of capture alone.
pub async fn sql_overhead(stack: &Stack) -> anyhow::Result<Figure> {
    compare(stack, "sql_overhead", 1.3, async |ids, qty| update(&stack.sql, "items", ids, qty).await).await
}

async fn compare(
    stack: &Stack,
    name: &'static str,
    times_floor: f64,
    synced: impl AsyncFn(&[Uuid], i32) -> anyhow::Result<Duration>,
) -> anyhow::Result<Figure> {
    let ids = ids(stack).await?;
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        let qty = stack.sql.query_one("SELECT max(qty) + 1 FROM items", &[]).await?.get(0);
        stack.settle().await?;
        floor.push_time(update(&stack.sql, "plain_items", &ids, qty).await?);
        ship.push_time(synced(&ids, qty).await?);
    }
    let (ship, floor) = (ship.median(), floor.median());
    Ok(Figure::against_floor(name.into(), ship, floor, times_floor))
}

async fn update(sql: &Client, table: &str, ids: &[Uuid], qty: i32) -> anyhow::Result<Duration> {
    let statement = sql.prepare(&format!("UPDATE {table} SET qty = $1 WHERE id = ANY ($2)")).await?;
    let started = Instant::now();
    for ids in ids.chunks(ROWS_PER_TRANSACTION) {
        ensure!(sql.execute(&statement, &[&qty, &ids]).await? == ids.len() as u64, "rows are missing");
    }
    Ok(started.elapsed())
}
