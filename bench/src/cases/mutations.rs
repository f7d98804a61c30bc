//! Confirmed writes per second, from 16 users who each keep 16 unconfirmed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures_util::future::try_join_all;
use tokio::sync::watch;

use crate::client::{Endpoint, Item, Rows};
use crate::process::printed_by;
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::{SOURCES, Stack};
use crate::zero::Zero;

const CLIENTS: i32 = 16;
const IN_FLIGHT: u64 = 16;
const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(4);

pub async fn run(stack: &Stack) -> anyhow::Result<Figure> {
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        floor.push(pgbench(stack).await?);
        let fanout = stack.fanout().await?;
        let started = Instant::now();
        let counts =
            try_join_all((100..100 + CLIENTS).map(|project| client(stack, &fanout.endpoint, project, started))).await?;
        ship.push(counts.iter().sum::<u64>() as f64 / started.elapsed().as_secs_f64());
        fanout.stop().await?;
    }
    let zero = Zero::run(stack, async |zero| {
        let mut rates = Samples::default();
        for _ in 0..=ROUNDS {
            rates.push(
                try_join_all((100..100 + CLIENTS).map(|project| zero_client(stack, zero, project))).await?.iter().sum(),
            );
        }
        Ok(rates.percentile(75))
    });
    let (figure, floor) = (Figure::new("mutations", ship.median(), Unit::PerSecond), floor.median());
    Ok(figure.beside(floor).no_worse_than(floor).against_zero(zero.await?, 20.0))
}

/// Returns how many of its writes were confirmed in a second. The first round only warms it up.
async fn zero_client(stack: &Stack, zero: &Zero, project: i32) -> anyhow::Result<f64> {
    let (mut socket, items) =
        (zero.subscribe(&stack.project(project).await?, 100).await?, stack.ids(project, IN_FLIGHT as i32).await?);
    let (started, mut settled, mut last) = (Instant::now(), 0, String::new());
    while started.elapsed() < ROUND || settled < socket.sent {
        while started.elapsed() < ROUND && socket.sent - settled < IN_FLIGHT {
            last = crate::rename::fresh_title();
            socket.rename(&items[(socket.sent % IN_FLIGHT) as usize], &last).await?;
        }
        settled = socket.next_commit(|_| {}).await?.unwrap_or(settled);
    }
    let rate = settled as f64 / started.elapsed().as_secs_f64();
    let stored = "SELECT FROM items WHERE id = ANY ($1::text[]::uuid[]) AND title = $2";
    ensure!(zero.sql.query_opt(stored, &[&items, &last]).await?.is_some(), "the last title is not stored");
    Ok(rate)
}

/// Returns how many of its writes were confirmed.
async fn client(stack: &Stack, endpoint: &Endpoint, project: i32, started: Instant) -> anyhow::Result<u64> {
    let (user, items) = (project.to_string(), stack.ids(project, IN_FLIGHT as i32).await?);
    let mut writer = endpoint.writer(&user).await?;
    let mut stream = endpoint.subscribe(&user, &writer.client, &stack.items_of(project).await?, 100).await?;
    let client = writer.client.clone();
    let rename = |n: u64| (items[(n % IN_FLIGHT) as usize].as_str(), format!("{client} {n}"));
    let (confirm, mut confirmed) = watch::channel(0);
    let mut replica = HashMap::new();

    let read = async {
        loop {
            let settled = stream
                .next_commit(|row| {
                    let Item { id, title, .. } = Item::of(row);
                    replica.insert(id.to_owned(), title.to_owned());
                })
                .await?;
            settled.map(|settled| confirm.send_replace(settled));
        }
    };
    let write = async {
        while started.elapsed() < ROUND {
            let settled = *confirmed.wait_for(|settled| writer.sent - settled < IN_FLIGHT).await?;
            writer.rename(settled + IN_FLIGHT - writer.sent, settled, rename).await?;
        }
        anyhow::Ok(*confirmed.wait_for(|settled| *settled == writer.sent).await?)
    };
    let count = tokio::select! {
        count = write => count?,
        failure = read => return failure,
    };

    for (id, title) in (count - IN_FLIGHT + 1..=count).map(rename) {
        let stored = stack.sql.query_one("SELECT title FROM items WHERE id = $1::text::uuid", &[&id]).await?;
        ensure!(stored.get::<_, &str>(0) == title && replica.get(id) == Some(&title), "item {id} lacks its last title");
    }
    Ok(count)
}

async fn pgbench(stack: &Stack) -> anyhow::Result<f64> {
    let mut command = stack.postgres_program("pgbench").await?;
    command.args([
        "--no-vacuum",
        "--protocol=prepared",
        &format!("--client={CLIENTS}"),
        &format!("--time={}", ROUND.as_secs()),
    ]);
    let report = printed_by(command.arg(format!("--file={SOURCES}/rename.pgbench")).arg(&stack.url)).await?;
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    Ok(rate.context("pgbench printed no rate")?.parse()?)
}
