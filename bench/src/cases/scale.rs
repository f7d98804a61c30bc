//! What many clients cost a node: memory, and coming back after a restart.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt};

use super::variant::FIRST_OTHER;
use crate::client::Stream;
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::Stack;

const SCOPES: i32 = 1000;
const CLIENTS: usize = 10_000;
/// Below the server's backlog, past which the kernel would add whole seconds.
const CONNECTING: usize = 2000;
const FILL: &str =
    "INSERT INTO items SELECT id(p, n), id(0, p), 'Punch list item number ' || n, 'open', lpad(n::text, 8, '0'), 0
                    FROM generate_series(116, 1099) p, generate_series(1, 100) n";
const EMPTY: &str = "DELETE FROM items WHERE project_id IN (SELECT id(0, generate_series(116, 1099)))";

/// 10,000 clients on 1,000 scopes of 100 rows, until all are current on a new node. The floor is their first load.
pub async fn restart_storm(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    stack.sql.batch_execute(FILL).await?;
    stack.settle().await?;
    let users = stack.ids(-3, FIRST_OTHER + SCOPES).await?;
    let queries = try_join_all((FIRST_OTHER..FIRST_OTHER + SCOPES).map(|project| stack.items_of(project))).await?;
    let users = &users[FIRST_OTHER as usize - 1..];
    let (mut ship, mut floor, mut memory) = (Samples::default(), Samples::default(), Samples::default());
    for _ in 0..3 {
        let fanout = stack.fanout().await?;
        let (endpoint, empty) = (&fanout.endpoint, fanout.memory_bytes()?);
        let streams = join(&mut floor, |at| endpoint.subscribe(&users[at], "reader", &queries[at], 100)).await?;
        tokio::time::sleep(Duration::from_secs(2)).await;
        memory.push((fanout.memory_bytes()? - empty) as f64 / CLIENTS as f64 / 1000.0);
        drop(streams);
        let held = try_join_all(users.iter().zip(&queries).map(|(user, query)| endpoint.held(user, query))).await?;
        fanout.stop().await?;

        let fanout = stack.fanout().await?;
        join(&mut ship, |at| fanout.endpoint.resume(&users[at], &held[at])).await?;
        fanout.stop().await?;
    }
    stack.sql.batch_execute(EMPTY).await?;
    let storm = Figure::against_floor("restart_storm".into(), ship.median(), floor.median(), 1.0);
    Ok(vec![storm, Figure::new("memory_per_stream", memory.median(), Unit::Kilobytes).no_worse_than(32.0)])
}

/// Times the joins of all clients, each to the scope that `open` is given.
async fn join<Opening>(samples: &mut Samples, open: impl Fn(usize) -> Opening) -> anyhow::Result<Vec<Stream>>
where
    Opening: Future<Output = anyhow::Result<Stream>>,
{
    let (started, joins) = (Instant::now(), (0..SCOPES as usize).cycle().take(CLIENTS).map(open));
    let streams = futures_util::stream::iter(joins).buffer_unordered(CONNECTING).try_collect().await?;
    samples.push_time(started.elapsed());
    Ok(streams)
}
