//! Row deltas beside 1,000 clients in rooms of 20, each of which changes its state once a second.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::ensure;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval_at, sleep};

use super::latency::time_arrivals;
use crate::client::{Endpoint, Query};
use crate::rename::Rename;
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::stack::{Fanout, Stack};

const CLIENTS: usize = 1000;
const ROOM_SIZE: usize = 20;
const PERIOD: Duration = Duration::from_secs(1);

/// The crowd itself takes much of a core. So the floor is a second node with no rooms, in turns beside the same crowd.
/// A second figure has the floor of the first node with no crowd at all, before and after.
pub async fn run(stack: &Stack) -> anyhow::Result<Vec<Figure>> {
    let (fanout, other) = (stack.fanout().await?, stack.fanout().await?);
    let (rename, query) = (Rename::in_table(&stack.sql, "items").await?, stack.items_of(1).await?);
    let time = async |node: &Fanout, samples: &mut Samples| {
        time_arrivals(&rename, &mut node.endpoint.subscribe("1", "reader", &query, 100).await?, samples).await
    };
    let (users, items) = (stack.ids(-2, CLIENTS as i32).await?, stack.ids(1, 100).await?);
    // The first item is the one that is renamed.
    let room = |index: usize| json!({ "name": "viewers", "args": { "item_id": items[1 + index / ROOM_SIZE] } });
    let guests = users.into_iter().enumerate().map(|(index, user)| (user, room(index))).collect();
    let [mut ship, mut floor, mut quiet] = Default::default();
    time(&fanout, &mut quiet).await?;

    let (heard, (stop, stopped)) = (Arc::new(AtomicUsize::new(0)), oneshot::channel());
    let crowd = crowd(fanout.endpoint.clone(), guests, heard.clone(), stopped);
    // On this thread, their reading would count as the subscriber's delay.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let crowd = std::thread::spawn(move || runtime.block_on(crowd));
    while heard.load(Ordering::Relaxed) < 5 * CLIENTS * ROOM_SIZE && !crowd.is_finished() {
        sleep(PERIOD).await;
    }
    let (before, started) = (heard.load(Ordering::Relaxed), Instant::now());
    for _ in 0..3 {
        time(&fanout, &mut ship).await?;
        time(&other, &mut floor).await?;
    }
    let rate = (heard.load(Ordering::Relaxed) - before) as f64 / started.elapsed().as_secs_f64();
    let _ = stop.send(());
    crowd.join().expect("the crowd does not panic")?;
    ensure!(rate > 0.9 * (CLIENTS * (ROOM_SIZE - 1)) as f64, "only {rate:.0} states a second arrived");

    sleep(4 * PERIOD).await;
    time(&fanout, &mut quiet).await?;
    tokio::try_join!(fanout.stop(), other.stop())?;
    let beside_quiet = Figure::new("presence_1k_quiet", ship.median(), Unit::Milliseconds).beside(quiet.median());
    Ok(vec![Figure::against_floor("presence_1k".into(), ship.median(), floor.median(), 1.2), beside_quiet])
}

async fn crowd(
    endpoint: Endpoint,
    guests: Vec<(String, Query)>,
    heard: Arc<AtomicUsize>,
    stopped: oneshot::Receiver<()>,
) -> anyhow::Result<()> {
    let mut tasks = JoinSet::<anyhow::Result<()>>::new();
    for (index, (user, room)) in guests.into_iter().enumerate() {
        let ((mut stream, mut seat), heard) = (endpoint.attend(&user, &room).await?, heard.clone());
        // Those of one room are spread over the period.
        let mut ticks = interval_at(Instant::now() + PERIOD * (index % ROOM_SIZE) as u32 / ROOM_SIZE as u32, PERIOD);
        tasks.spawn(async move {
            loop {
                ticks.tick().await;
                seat.stir().await?;
            }
        });
        tasks.spawn(async move {
            loop {
                let states = stream.next_data("presence").await?["peers"].as_array().map_or(0, Vec::len);
                heard.fetch_add(states, Ordering::Relaxed);
            }
        });
    }
    tokio::select! {
        _ = stopped => Ok(()),
        Some(failed) = tasks.join_next() => failed?,
    }
}
