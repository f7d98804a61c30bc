//! Lists and searches under 200 edits a second.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures_util::stream::iter;
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::sleep;

use super::list::List;
use super::tracker::{Tracker, ZERO_APP};
use super::viewers::{Delays, Edits, Viewer};
use crate::cases::latency::confirm;
use crate::client::{Endpoint, Stream};
use crate::report::{Figure, Unit};
use crate::samples::Samples;
use crate::zero::{AFTERMATH, Socket, Zero};

const OPENING_AT_ONCE: usize = 20;
/// Zero goes on with the viewers that it has opened by then, which favours it.
const OPENING_TIME: Duration = Duration::from_secs(120);

/// Every member views one of 20 lists. Zero's round comes between two of ours.
pub async fn page_update(tracker: &Tracker) -> anyhow::Result<Vec<Figure>> {
    let (stack, size) = (&tracker.stack, tracker.size);
    let assigned = (0..7).map(|n| List::Assigned { assignee: tracker.user(n) });
    let lists: Vec<_> = [List::All {}].into_iter().chain((0..12).map(List::labelled)).chain(assigned).collect();
    let mut ship = Delays::default();
    let mut our_round = async || {
        let fanout = stack.fanout().await?;
        let viewers = open(tracker, &fanout.endpoint, &lists, size.people).await?;
        let edits = Edits::plan(&stack.sql, size).await?;
        edits.watched(&lists, viewers, edits.make(), &mut ship).await?;
        ensure!(ship.behind == 0, "{} viewers did not catch up", ship.behind);
        fanout.stop().await
    };
    our_round().await?;
    let zero = Zero::beside(stack, &ZERO_APP, async |zero| {
        let Some(zero) = zero else { return Ok(None) };
        let (viewers, mut delays) = (open_in_zero(tracker, zero, &lists).await?, Delays::default());
        let (opened, edits) = (viewers.len(), Edits::plan(&zero.sql, size).await?);
        sleep(AFTERMATH).await;
        edits.watched(&lists, viewers, edits.make(), &mut delays).await?;
        if opened < size.people || delays.behind > 0 {
            println!(
                "Zero's times are lower bounds: it opened {opened} viewers, and {} did not catch up",
                delays.behind
            );
        }
        Ok(Some(delays))
    });
    let zero = zero.await?;
    stack.settle().await?;
    our_round().await?;

    let figure = |name, percent| {
        let theirs = zero.as_ref().map(|delays| delays.times.percentile(percent));
        Figure::new(name, ship.times.percentile(percent), Unit::Milliseconds).against_zero(theirs, 50.0)
    };
    let rate = Figure::new("page_update_writes", ship.rates.median(), Unit::PerSecond);
    Ok(vec![figure("page_update", 50), figure("page_update_p99", 99), rate])
}

/// `write_to_confirm` in a small workspace, while a tenth of the members each have a search of their own open. The
/// floor is under the same edits with no search open.
pub async fn search(tracker: &Tracker) -> anyhow::Result<Vec<Figure>> {
    let (stack, size) = (&tracker.stack, tracker.size);
    let phrases = "SELECT DISTINCT lower(regexp_replace(title, ' (after|behind|for|in|on|with) .*', '')) FROM issues
                   WHERE number <= 4000 ORDER BY 1";
    let phrases = stack.sql.query(phrases, &[]).await?;
    let lists: Vec<_> = phrases.iter().take(size.people / 10).map(|row| List::Search { words: row.get(0) }).collect();
    ensure!(lists.len() == size.people / 10, "the titles have too few phrases");

    let (mut ship, mut floor, mut ages) = (Samples::default(), Samples::default(), Delays::default());
    for _ in 0..3 {
        let fanout = stack.fanout().await?;
        let edits = Edits::plan(&stack.sql, size).await?;
        confirm_during(tracker, &fanout.endpoint, &edits, &mut floor).await?;

        let viewers = open(tracker, &fanout.endpoint, &lists, lists.len()).await?;
        let edits = Edits::plan(&stack.sql, size).await?;
        edits.watched(&lists, viewers, confirm_during(tracker, &fanout.endpoint, &edits, &mut ship), &mut ages).await?;
        ensure!(ages.behind == 0, "{} searches did not catch up", ages.behind);
        fanout.stop().await?;
    }
    Ok(vec![
        Figure::against_floor("search".into(), ship.median(), floor.median(), 2.0),
        Figure::new("search_p99", ship.percentile(99), Unit::Milliseconds).beside(floor.percentile(99)),
        Figure::new("search_age", ages.times.median(), Unit::Milliseconds),
        Figure::new("search_age_p99", ages.times.percentile(99), Unit::Milliseconds),
    ])
}

/// Makes the edits, and meanwhile times another user's mutations.
async fn confirm_during(
    tracker: &Tracker,
    endpoint: &Endpoint,
    edits: &Edits<'_>,
    samples: &mut Samples,
) -> anyhow::Result<Vec<Instant>> {
    let own = tracker.stack.sql.query("SELECT id::text FROM issues WHERE assignee_id = 'solo1'", &[]).await?;
    let issue: String = own.first().context("the user has no issue")?.get(0);
    let query = serde_json::json!({ "name": "bare_issue", "args": { "issue": issue } });
    let mut writer = endpoint.writer("solo1").await?;
    let mut stream = endpoint.subscribe("solo1", &writer.client, &query, 1).await?;
    let is_editing = Cell::new(true);
    let editing = async {
        let starts = edits.make().await;
        is_editing.set(false);
        starts
    };
    let confirming = async {
        while is_editing.get() {
            sleep(Duration::from_millis(10)).await;
            samples.push_time(confirm(&mut writer, &mut stream, &issue).await?);
        }
        Ok(())
    };
    Ok(tokio::try_join!(editing, confirming)?.0)
}

async fn open(
    tracker: &Tracker,
    endpoint: &Endpoint,
    lists: &[List],
    count: usize,
) -> anyhow::Result<Vec<Viewer<Stream>>> {
    let open = async |n| {
        let (user, list) = (tracker.user(n), n % lists.len());
        let is_refreshed = matches!(lists[list], List::Search { .. });
        let (source, frames) = endpoint.view(&user, &lists[list].query(), is_refreshed).await?;
        Ok(Viewer { user, list, source, frames })
    };
    iter(0..count).map(open).buffer_unordered(OPENING_AT_ONCE).try_collect().await
}

async fn open_in_zero(tracker: &Tracker, zero: &Zero, lists: &[List]) -> anyhow::Result<Vec<Viewer<Socket>>> {
    let open = async |n| {
        let (user, list) = (tracker.user(n), n % lists.len());
        let (source, frames) = zero.view(&user, &lists[list].query()).await?;
        Ok(Viewer { user, list, source, frames })
    };
    let opening = iter(0..tracker.size.people).take_until(sleep(OPENING_TIME)).map(open);
    opening.buffer_unordered(OPENING_AT_ONCE).try_collect().await
}
