//! A quiet user's open, write and delta, beside a user whose work is blocked, slow or too large.

use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::json;
use ship_fanout::Database;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::client::{Endpoint, Rows};
use crate::rename::{Rename, fresh_title};
use crate::report::Figure;
use crate::samples::Samples;
use crate::stack::Stack;

const SCHEMA: &str = "
    CREATE SCHEMA noisy;
    GRANT USAGE ON SCHEMA noisy TO ship_user;
    CREATE TABLE noisy.scans (id integer PRIMARY KEY, image text NOT NULL);
    INSERT INTO noisy.scans SELECT n, repeat('x', 100000) FROM generate_series(1, 5000) n;
    CREATE FUNCTION noisy.all_scans() RETURNS SETOF noisy.scans STABLE LANGUAGE sql AS 'SELECT * FROM noisy.scans';
    CREATE FUNCTION noisy.slow_job() RETURNS void LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(20); END';
    CREATE FUNCTION noisy.slow_report() RETURNS integer LANGUAGE sql AS 'SELECT 1 FROM pg_sleep(20)';
    SELECT ship.sync('noisy.scans', public => true), ship.live('noisy.all_scans');
    SELECT ship.mutation('noisy.slow_job', kind => 'server'), ship.query('noisy.slow_report')";
const NOISY_USER: &str = "2";
const ROUNDS: usize = 200;
const PAUSE: Duration = Duration::from_millis(5);
/// The noisy user asks again this soon after each answer, as the client does at first.
const RETRY: Duration = Duration::from_millis(250);
/// For the noise to build up.
const LEAD: Duration = Duration::from_secs(1);

type Body = Box<dyn Fn() -> serde_json::Value>;

struct Stall {
    name: &'static str,
    /// What an open transaction has done meanwhile.
    held: &'static str,
    /// So many requests to a path at once, each with a body of its own.
    requests: Vec<(usize, &'static str, Body)>,
}

/// The floor is with no such user, before and after.
pub async fn run(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    // On this thread, the noisy user's uploads would count as the quiet user's time.
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let figures = beside_each(stack, runtime.handle()).await;
    runtime.shutdown_background();
    figures
}

async fn beside_each(stack: &Stack, other_thread: &Handle) -> anyhow::Result<Vec<Figure>> {
    stack.sql.batch_execute(SCHEMA).await?;
    let (holder, mut figures) = (stack.url.parse::<Database>()?.connect().await?, Vec::new());
    for Stall { name, held, requests } in stalls(stack.ids(2, 1).await?.remove(0)) {
        let fanout = stack.fanout().await?;
        let (mut ship, mut floor) = Default::default();
        measure(stack, &fanout.endpoint, &mut floor).await?;

        holder.batch_execute(&format!("BEGIN; {held}")).await?;
        let mut noise = JoinSet::new();
        for (count, path, body) in requests {
            (0..count).for_each(|_| {
                drop(noise.spawn_on(keep_asking(fanout.endpoint.clone(), path, body().to_string()), other_thread))
            });
        }
        sleep(LEAD).await;
        measure(stack, &fanout.endpoint, &mut ship).await?;
        ensure!(noise.try_join_next().is_none(), "the noisy user's requests did not get through");
        noise.shutdown().await;
        // A write whose caller has left is still applied if it is this young.
        sleep(LEAD).await;
        holder.batch_execute("ROLLBACK").await?;

        measure(stack, &fanout.endpoint, &mut floor).await?;
        fanout.stop().await?;
        for ((what, ship), floor) in ["open", "write", "delta"].into_iter().zip(ship).zip(floor) {
            figures.push(Figure::against_floor(format!("neighbour_{name}_{what}"), ship.median(), floor.median(), 5.0));
        }
    }
    stack.sql.batch_execute("DROP SCHEMA noisy CASCADE").await?;
    Ok(figures)
}

fn stalls(item: String) -> [Stall; 4] {
    let writes = |writes| json!({ "client": fresh_title(), "first": 1, "writes": writes });
    let rename = move |title: String| json!({ "name": "rename_item", "args": { "id": item, "title": title } });
    let scans = || json!({ "queries": [{ "name": "all_scans" }] });
    let large = move || writes(json!([rename(fresh_title()), rename("x".repeat(7_500_000))]));
    [
        Stall { name: "lock", held: "TRUNCATE noisy.scans", requests: vec![(10, "/v1/stream", Box::new(scans))] },
        Stall {
            name: "slow",
            held: "",
            requests: vec![
                (4, "/v1/mutate", Box::new(move || writes(json!([{ "name": "slow_job" }])))),
                (4, "/v1/fetch", Box::new(|| json!({ "name": "slow_report" }))),
            ],
        },
        Stall {
            name: "blocked",
            held: "SELECT FROM items WHERE id = id(2, 1) FOR UPDATE",
            requests: vec![(18, "/v1/mutate", Box::new(large))],
        },
        Stall { name: "large", held: "", requests: vec![(16, "/v1/stream", Box::new(scans))] },
    ]
}

async fn keep_asking(endpoint: Endpoint, path: &str, body: String) -> anyhow::Result<()> {
    loop {
        endpoint.exchange(NOISY_USER, path, body.clone()).await?;
        sleep(RETRY).await;
    }
}

/// Opening a query of 100 rows; a mutation until its receipt; and an `UPDATE` from its start until its row has come.
async fn measure(stack: &Stack, endpoint: &Endpoint, [open, write, delta]: &mut [Samples; 3]) -> anyhow::Result<()> {
    let (query, items, rename) =
        (stack.items_of(1).await?, stack.ids(1, 1).await?, Rename::in_table(&stack.sql, "items").await?);
    let mut writer = endpoint.writer("1").await?;
    for _ in 0..ROUNDS {
        sleep(PAUSE).await;
        let started = Instant::now();
        let mut stream = endpoint.subscribe("1", &writer.client, &query, 100).await?;
        open.push_time(started.elapsed());

        let (title, started) = (fresh_title(), Instant::now());
        writer.rename(1, writer.sent, |_| (&items[0], title.clone())).await?;
        ensure!(stream.until_title(&title).await? == Some(writer.sent), "the receipt did not come with the row");
        write.push_time(started.elapsed());

        let (title, started) = (fresh_title(), Instant::now());
        rename.to(&title).await?;
        stream.until_title(&title).await?;
        delta.push_time(started.elapsed());
    }
    Ok(())
}
