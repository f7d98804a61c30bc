//! One issue changes its status, until the last member has the new counts. The floor is that of `fanout_1k`.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::ensure;
use futures_util::stream::iter;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::json;

use super::tracker::{ACME, Tracker};
use crate::bare::Bare;
use crate::cases::fanout::{time_rounds, until_all_have};
use crate::client::{Rows, Stream};
use crate::report::{Figure, Unit};
use crate::samples::Samples;

/// Odd, so that a block leaves other counts than it found.
const ROUNDS: usize = 25;

/// Keeps its rows, to be checked when the clock has stopped.
struct Viewer {
    user: String,
    stream: Stream,
    rows: Vec<String>,
}

impl Rows for Viewer {
    async fn next_commit(&mut self, mut take: impl FnMut(&str) + Send) -> anyhow::Result<Option<u64>> {
        let keep = |row: &str| {
            self.rows.push(row.to_owned());
            take(row);
        };
        self.stream.next_commit(keep).await
    }
}

pub async fn run(tracker: &Tracker) -> anyhow::Result<Vec<Figure>> {
    let (sql, people, fanout) = (&tracker.stack.sql, tracker.size.people, tracker.stack.fanout().await?);
    let query = json!({ "name": "status_counts", "args": { "workspace": ACME } });
    let open = async |n| {
        let user = tracker.user(n);
        let stream = fanout.endpoint.open(&user, "reader", std::slice::from_ref(&query)).await?;
        let mut viewer = Viewer { user, stream, rows: Vec::new() };
        viewer.next_commit(|_| ()).await?;
        anyhow::Ok(viewer)
    };
    let started = Instant::now();
    let mut viewers: Vec<_> = iter(0..people).map(open).buffer_unordered(100).try_collect().await?;
    let opened = started.elapsed();

    let mut bare = Bare::start(people).await?;
    let bare_streams = iter(0..people).map(|_| bare.endpoint.subscribe("nobody", "reader", &query, 0));
    let mut bare_streams: Vec<_> = bare_streams.buffer_unordered(people).try_collect().await?;

    let issue: String = sql.query_one("SELECT min(issue_id::text) FROM watches", &[]).await?.get(0);
    let flip = format!(
        "UPDATE issues SET status = CASE status WHEN 'done' THEN 'todo' ELSE 'done' END::status WHERE id = '{issue}'"
    );
    let flip = sql.prepare(&flip).await?;
    let (mut ship, mut floor) = (Samples::default(), Samples::default());
    for _ in 0..4 {
        for _ in 0..ROUNDS {
            let write = async { Ok(sql.execute(&flip, &[]).await.map(drop)?) };
            ship.push_after(until_all_have(&mut viewers, "done", write).await?);
        }
        check(tracker, &viewers).await?;
        time_rounds(&mut bare_streams, ROUNDS, &mut floor, async |title| bare.broadcast(title).await).await?;
    }
    fanout.stop().await?;
    Ok(vec![
        Figure::against_floor("counts".into(), ship.median(), floor.median(), 2.0),
        Figure::new("counts_open", opened.as_secs_f64() * 1000.0, Unit::Milliseconds),
    ])
}

/// A user's counts are those of the open issues, plus those of their own confidential ones.
async fn check(tracker: &Tracker, viewers: &[Viewer]) -> anyhow::Result<()> {
    let parts = format!(
        "SELECT status::text, CASE WHEN confidential THEN ARRAY[creator_id, coalesce(assignee_id, '')] END, count(*)
         FROM issues WHERE workspace_id = '{ACME}' GROUP BY 1, 2"
    );
    let parts = tracker.stack.sql.query(&parts, &[]).await?;
    let parts: Vec<(String, Option<Vec<String>>, i64)> =
        parts.iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect();
    for Viewer { user, rows, .. } in viewers {
        let (mut held, mut due) = (BTreeMap::new(), BTreeMap::new());
        for row in rows {
            let (status, count): (&str, &str) = serde_json::from_str(row)?;
            held.insert(status, count.parse::<i64>()?);
        }
        for (status, _, count) in parts.iter().filter(|part| part.1.as_ref().is_none_or(|users| users.contains(user))) {
            *due.entry(status.as_str()).or_insert(0) += count;
        }
        ensure!(held == due, "{user} has the counts {held:?}, and not {due:?}");
    }
    Ok(())
}
