//! Users who watch lists while a writer edits issues, and how long each edit takes to reach each of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tokio::task::JoinSet;
use tokio::time::{interval, timeout_at};
use tokio_postgres::Client;

use super::list::{List, PAGE, check};
use super::tracker::{ACME, Size};
use crate::replica::{Frame, Frames};
use crate::samples::Samples;

const BETWEEN_WRITES: Duration = Duration::from_millis(5);
/// How long after the last write was due a viewer may still catch up.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Viewer<S> {
    pub user: String,
    /// A position among the lists.
    pub list: usize,
    pub source: S,
    /// Those that brought the first rows.
    pub frames: Vec<Frame>,
}

/// One round of edits. Each ends a title with its own number, as in `#17#`, and so moves the issue to the top.
pub struct Edits<'a> {
    sql: &'a Client,
    /// The number of the first edit, which is above all that the titles have.
    first: usize,
    issues: Vec<String>,
}

#[derive(Default)]
pub struct Delays {
    /// From the start of an edit to a frame that has it or a later one, for each viewer whom the edit concerns.
    pub times: Samples,
    /// Edits per second.
    pub rates: Samples,
    /// The viewers who did not catch up. What they lack counts as arriving when the wait ended.
    pub behind: usize,
}

impl<'a> Edits<'a> {
    /// Every other edit is to one of the 200 newest issues, and the rest are spread over the workspace.
    pub async fn plan(sql: &'a Client, size: Size) -> anyhow::Result<Self> {
        let latest =
            sql.query_one("SELECT coalesce(max(substring(title FROM '#(\\d+)#')::integer), 0) FROM issues", &[]);
        let first = usize::try_from(latest.await?.get::<_, i32>(0))? + 1;
        let open = format!(
            "SELECT id::text FROM issues WHERE workspace_id = '{ACME}' AND NOT confidential ORDER BY created_at DESC"
        );
        let open = sql.query(&open, &[]).await?;
        let issue = |n: usize| open[n * 7919 % if n.is_multiple_of(2) { 200 } else { open.len() }].get(0);
        Ok(Self { sql, first, issues: (first..first + size.writes).map(issue).collect() })
    }

    /// Gives the time at which each began.
    pub async fn make(&self) -> anyhow::Result<Vec<Instant>> {
        let edit = "UPDATE issues SET title = split_part(title, ' #', 1) || $1 WHERE id = $2::text::uuid";
        let (edit, mut ticks, mut starts) = (self.sql.prepare(edit).await?, interval(BETWEEN_WRITES), Vec::new());
        for (number, issue) in (self.first..).zip(&self.issues) {
            ticks.tick().await;
            starts.push(Instant::now());
            ensure!(self.sql.execute(&edit, &[&format!(" #{number}#"), issue]).await? == 1, "an issue is missing");
        }
        Ok(starts)
    }

    /// Runs `making`, which makes these edits, before the viewers. Then it checks the lists of those who caught up.
    pub async fn watched<S: Frames>(
        &self,
        lists: &[List],
        viewers: Vec<Viewer<S>>,
        making: impl Future<Output = anyhow::Result<Vec<Instant>>>,
        delays: &mut Delays,
    ) -> anyhow::Result<()> {
        let (mut concerns, mut statements) = (Vec::new(), Vec::new());
        for list in lists {
            concerns.push(self.concerning(list).await?);
            statements.push(list.bare_sql(self.sql, PAGE).await?);
        }
        let deadline = Instant::now() + BETWEEN_WRITES * u32::try_from(self.issues.len())? + PATIENCE;
        let mut readers = JoinSet::new();
        for viewer in viewers {
            let numbers = Arc::clone(&concerns[viewer.list]);
            readers.spawn(read(viewer, numbers, deadline));
        }
        let starts = making.await?;
        let span = *starts.last().context("there are no edits")? - starts[0];
        delays.rates.push((starts.len() - 1) as f64 / span.as_secs_f64());

        for reader in readers.join_all().await {
            let (viewer, arrivals) = reader?;
            let numbers = &concerns[viewer.list];
            for (at, number) in numbers.iter().enumerate() {
                let arrived = arrivals.get(at).unwrap_or(&deadline);
                delays.times.push_time(arrived.saturating_duration_since(starts[number - self.first]));
            }
            if arrivals.len() < numbers.len() {
                delays.behind += 1;
            } else {
                let lines = S::replay(viewer.frames.iter())?.lines(PAGE);
                check(self.sql, &statements[viewer.list], &viewer.user, &lines).await?;
            }
        }
        Ok(())
    }

    /// The numbers of the edits to this list's issues.
    async fn concerning(&self, list: &List) -> anyhow::Result<Arc<[usize]>> {
        let among =
            format!("SELECT id::text FROM issues i WHERE id = ANY ($1::text[]::uuid[]) AND {}", list.condition());
        let among: HashSet<String> =
            self.sql.query(&among, &[&self.issues]).await?.iter().map(|row| row.get(0)).collect();
        Ok((self.first..).zip(&self.issues).filter(|(_, id)| among.contains(*id)).map(|(number, _)| number).collect())
    }
}

/// Keeps the frames until the edits with these numbers have come, and gives the time at which each did.
async fn read<S: Frames>(
    mut viewer: Viewer<S>,
    numbers: Arc<[usize]>,
    deadline: Instant,
) -> anyhow::Result<(Viewer<S>, Vec<Instant>)> {
    let mut arrivals = Vec::new();
    let reading = async {
        while arrivals.len() < numbers.len() {
            let frame = viewer.source.next_frame().await?;
            let latest = frame.iter().filter_map(|message| latest_edit(message)).max().unwrap_or(0);
            arrivals.resize(numbers.partition_point(|number| *number <= latest).max(arrivals.len()), Instant::now());
            viewer.frames.push(frame);
        }
        anyhow::Ok(())
    };
    timeout_at(deadline.into(), reading).await.unwrap_or(Ok(()))?;
    Ok((viewer, arrivals))
}

fn latest_edit(message: &[u8]) -> Option<usize> {
    let number = |at: usize| {
        let rest = &message[at + 1..];
        str::from_utf8(&rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()]).ok()?.parse().ok()
    };
    memchr::memchr_iter(b'#', message).filter_map(number).max()
}
