//! `COPY` of 1,000,000 rows in import mode, until each of 100 subscribers has their project's share.
//! The floor is the same `COPY` into the unsynced twin.

use std::time::{Duration, Instant};

use anyhow::ensure;
use bytes::Bytes;
use futures_util::SinkExt;
use futures_util::future::try_join_all;

use crate::client::Rows;
use crate::report::Figure;
use crate::samples::Samples;
use crate::stack::Stack;

/// The projects that have no items, of which the first have a subscriber each.
const PROJECTS: std::ops::Range<i32> = 116..1100;
const SUBSCRIBERS: usize = 100;
const ROWS: usize = 1_000_000;
const ROUNDS: usize = 3;

pub async fn run(stack: &Stack) -> anyhow::Result<Figure> {
    let projects = try_join_all(PROJECTS.map(|project| stack.project(project))).await?;
    let line = |n: usize| {
        let (id, project) = (uuid::Uuid::new_v4(), &projects[n % projects.len()]);
        format!("{id}\t{project}\tImported item {n}\timported\t{n:08}\t0\n")
    };
    let data = Bytes::from((0..ROWS).map(line).collect::<String>());

    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        stack.settle().await?;
        floor.push_time(copy(stack, "BEGIN", "plain_items", &data).await?);
        stack.settle().await?;
        ship.push_time(to_subscribers(stack, &data).await?);
        for table in ["items", "plain_items"] {
            let restore = format!(
                "SELECT ship.import('items');
                 CREATE TEMPORARY TABLE own ON COMMIT DROP AS SELECT * FROM {table} WHERE status <> 'imported';
                 TRUNCATE {table}; INSERT INTO {table} TABLE own"
            );
            stack.sql.batch_execute(&restore).await?;
        }
    }
    Ok(Figure::against_floor("import_1m".into(), ship.median(), floor.median(), 1.3))
}

async fn to_subscribers(stack: &Stack, data: &Bytes) -> anyhow::Result<Duration> {
    let fanout = stack.fanout().await?;
    let subscribe = async |project: i32| {
        fanout.endpoint.subscribe(&project.to_string(), "reader", &stack.items_of(project).await?, 0).await
    };
    let mut streams = try_join_all(PROJECTS.take(SUBSCRIBERS).map(subscribe)).await?;
    let started = Instant::now();
    copy(stack, "BEGIN; SELECT ship.import('items')", "items", data).await?;
    try_join_all(streams.iter_mut().enumerate().map(async |(position, stream)| {
        let mut arrived = 0;
        while arrived == 0 {
            stream.next_commit(|_| arrived += 1).await?;
        }
        ensure!(arrived == (ROWS - position).div_ceil(PROJECTS.len()), "a subscriber got {arrived} rows");
        Ok(())
    }))
    .await?;
    let elapsed = started.elapsed();
    fanout.stop().await?;
    Ok(elapsed)
}

async fn copy(stack: &Stack, begin: &str, table: &str, data: &Bytes) -> anyhow::Result<Duration> {
    let started = Instant::now();
    stack.sql.batch_execute(begin).await?;
    let mut sink = std::pin::pin!(stack.sql.copy_in::<_, Bytes>(&format!("COPY {table} FROM STDIN")).await?);
    for chunk in data.chunks(1 << 16) {
        sink.send(data.slice_ref(chunk)).await?;
    }
    ensure!(sink.finish().await? == ROWS as u64, "rows are missing");
    stack.sql.batch_execute("COMMIT").await?;
    Ok(started.elapsed())
}
