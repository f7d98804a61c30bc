//! Queries of a row or two, whose policies lead through all of a tenant's issues. The floor is with 2,000 issues.

use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::json;
use tokio::time::sleep;

use super::tracker::{ACME, Size, Tracker};
use crate::cases::fanout::until_all_have;
use crate::client::{Endpoint, Rows};
use crate::rename::fresh_title;
use crate::report::Figure;
use crate::samples::Samples;

/// The table that each query ends in, its function, and whether that table is an include.
const QUERIES: [(&str, &str, bool); 3] = [
    ("reactions", "with_reactions", true),
    ("attachments", "with_attachments", true),
    ("watches", "my_watches", false),
];
const ROUNDS: usize = 20;
/// A slow query gets fewer rounds.
const TIME_EACH: Duration = Duration::from_secs(20);

pub async fn run(large: &Tracker) -> anyhow::Result<Vec<Figure>> {
    let small = Tracker::start(Size { issues: 2000, ..large.size }).await?;
    small.stack.settle().await?;
    let (fanouts, mut figures) = ([large.stack.fanout().await?, small.stack.fanout().await?], Vec::new());
    for query in QUERIES {
        let (mut ship, mut floor, started) = (Default::default(), Default::default(), Instant::now());
        for _ in (0..ROUNDS).take_while(|_| started.elapsed() < TIME_EACH) {
            measure(large, &fanouts[0].endpoint, query, &mut ship).await?;
            measure(&small, &fanouts[1].endpoint, query, &mut floor).await?;
        }
        for ((what, ship), floor) in ["open", "delta"].into_iter().zip(ship).zip(floor) {
            let name = format!("large_tenant_{}_{what}", query.0);
            figures.push(Figure::against_floor(name, ship.median(), floor.median(), 1.5));
        }
    }
    for fanout in fanouts {
        fanout.stop().await?;
    }
    small.stack.stop().await?;
    Ok(figures)
}

/// Ten users open the query in turn. The delta is from the start of an unrelated insert, until an edit that follows
/// the insert has reached them all.
async fn measure(
    tracker: &Tracker,
    endpoint: &Endpoint,
    (table, name, is_included): (&str, &str, bool),
    [open, delta]: &mut [Samples; 2],
) -> anyhow::Result<()> {
    let (sql, mut streams) = (&tracker.stack.sql, Vec::new());
    for watch in sql.query("SELECT user_id, issue_id::text FROM watches", &[]).await? {
        let (user, issue): (&str, &str) = (watch.get(0), watch.get(1));
        let args = json!({ "issue": issue });
        let queries = if is_included {
            vec![json!({ "name": name, "args": args }), json!({ "name": name, "args": args, "include": table })]
        } else {
            vec![json!({ "name": name })]
        };
        sleep(Duration::from_millis(2)).await;
        let (started, mut rows) = (Instant::now(), Vec::new());
        let mut stream = endpoint.open(user, "reader", &queries).await?;
        stream.next_commit(|row| rows.push(row.to_owned())).await?;
        open.push_time(started.elapsed());
        ensure!(rows.len() == queries.len() && rows.iter().any(|row| row.contains(issue)), "{name} gave {rows:?}");
        streams.push(stream);
    }
    let insert = format!(
        "INSERT INTO issues (id, workspace_id, title, creator_id, created_at, modified_at)
         VALUES (gen_random_uuid(), '{ACME}', 'Unrelated', 'user1', '2020-01-01', '2020-01-01')"
    );
    let note = fresh_title();
    let writes = async {
        sql.batch_execute(&insert).await?;
        Ok(sql.batch_execute(&format!("UPDATE {table} SET note = '{note}'")).await?)
    };
    let (written, arrived) = until_all_have(&mut streams, &note, writes).await?;
    delta.push_time(written + arrived);
    Ok(())
}
