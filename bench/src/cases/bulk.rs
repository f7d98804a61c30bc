//! 100,000 updates by key, in transactions of 1,000. The floor is the same SQL on the unsynced twin.

use std::time::{Duration, Instant};

use anyhow::ensure;

use crate::client::Item;
use crate::report::Figure;
use crate::samples::Samples;
use crate::stack::Stack;

const ROWS: usize = 100_000;
const ROWS_PER_TRANSACTION: usize = 1000;
const ROUNDS: usize = 5;

/// Until a subscriber has every update.
pub async fn to_subscriber(stack: &Stack) -> anyhow::Result<Figure> {
    compare(stack, "bulk_100k", 2.0, async |ids, qty| {
        let fanout = stack.fanout().await?;
        let mut stream = fanout.endpoint.subscribe("2", "reader", &stack.items_of(2).await?, ROWS).await?;
        let started = Instant::now();
        let read = async {
            let mut updated = 0;
            while updated < ROWS {
                stream.next_commit(|row| updated += usize::from(Item::of(row).qty == qty)).await?;
            }
            anyhow::Ok(started.elapsed())
        };
        let (_, elapsed) = tokio::try_join!(update(stack, "items", ids, qty), read)?;
        fanout.stop().await?;
        Ok(elapsed)
    })
    .await
}

/// With no fanout: the cost of capture alone.
pub async fn sql_overhead(stack: &Stack) -> anyhow::Result<Figure> {
    compare(stack, "sql_overhead", 1.3, async |ids, qty| update(stack, "items", ids, qty).await).await
}

async fn compare(
    stack: &Stack,
    name: &'static str,
    times_floor: f64,
    synced: impl AsyncFn(&[uuid::Uuid], i32) -> anyhow::Result<Duration>,
) -> anyhow::Result<Figure> {
    let ids = stack.ids(2, ROWS as i32).await?.iter().map(|id| id.parse()).collect::<Result<Vec<_>, _>>()?;
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        let qty = stack.sql.query_one("SELECT max(qty) + 1 FROM items", &[]).await?.get(0);
        stack.settle().await?;
        floor.push_time(update(stack, "plain_items", &ids, qty).await?);
        ship.push_time(synced(&ids, qty).await?);
    }
    let (ship, floor) = (ship.median(), floor.median());
    Ok(Figure::against_floor(name.into(), ship, floor, times_floor))
}

async fn update(stack: &Stack, table: &str, ids: &[uuid::Uuid], qty: i32) -> anyhow::Result<Duration> {
    let statement = stack.sql.prepare(&format!("UPDATE {table} SET qty = $1 WHERE id = ANY ($2)")).await?;
    let started = Instant::now();
    for ids in ids.chunks(ROWS_PER_TRANSACTION) {
        ensure!(stack.sql.execute(&statement, &[&qty, &ids]).await? == ids.len() as u64, "rows are missing");
    }
    Ok(started.elapsed())
}
