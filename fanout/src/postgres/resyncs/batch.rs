//! Reads access, receipts and rows for several streams, in one snapshot.
//!
//! No stream waits long for another. A slow grant is stopped, and tried again alone.

use crate::postgres::wal::flushed;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool_postgres::Transaction;
use shiprel::access::Scope;
use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::protocol::messages::ApiError;
use shiprel::protocol::rpc::{Limits, ResyncRefusal, Resynced};

use crate::engine::{Answer, Granted, ResyncTask, Snapshot, Unanswered, Visibility, Xid, inquiry_of};
use crate::error::Error;
use crate::fair_queue::Turn;
use crate::hub::Hub;
use crate::postgres::pool::{TIME_SLICE, Watch, millis};

/// An open transaction can leave half a record flushed, so the wait for the log is short unless that has done harm.
const PATIENCE: Duration = Duration::from_millis(10);
const RESYNC: &str = "SELECT pg_current_snapshot()::text, (pg_current_wal_insert_lsn() - '0/0')::int8, ship.resync($1)";

/// Each task moves from `tasks` through `granted` to `answers`, unless it fails or goes back to the queue.
pub struct Batch<'a> {
    pub(super) hub: &'a Hub,
    pub(super) turn: Turn<'a, ResyncTask>,
    pub(super) statement_time: Duration,
    /// The commit that its snapshot should see.
    pub cause: Option<Xid>,
    tasks: Vec<ResyncTask>,
    /// The first is the one whose rows are being read.
    pub(super) granted: VecDeque<(ResyncTask, Granted)>,
    pub answers: Vec<Answer>,
    /// How many have gone back to the queue for lack of time.
    pub put_off: usize,
    pub(super) snapshots: HashMap<Arc<Scope>, Snapshot>,
    /// When the first of `granted` got its turn.
    pub(super) began: Instant,
    /// The same, or when the others were last asked whether they need to wait for it.
    pub(super) slice_began: Instant,
    /// A query failed, and the transaction can read no more.
    pub(super) is_aborted: bool,
    /// Where the WAL ended after the latest read, if that was a read for views.
    pub read_until: Option<u64>,
}

impl<'a> Batch<'a> {
    pub fn new(hub: &'a Hub, tasks: Vec<ResyncTask>, turn: Turn<'a, ResyncTask>, statement_time: Duration) -> Self {
        let (granted, answers, snapshots) = Default::default();
        let (began, slice_began) = (Instant::now(), Instant::now());
        let cause = hub.engine().cause_of(&tasks);
        Self {
            cause,
            hub,
            turn,
            statement_time,
            tasks,
            granted,
            answers,
            put_off: 0,
            snapshots,
            began,
            slice_began,
            is_aborted: false,
            read_until: None,
        }
    }

    /// Returns what the snapshot sees, and where the WAL ended after it was taken.
    pub async fn read(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
    ) -> Result<(Visibility, u64), Error> {
        let position = self.grant(transaction, watch).await?;
        self.views(transaction, watch, &position.0).await?;
        let mut first_answered: Option<Instant> = None;
        while let Some((_, granted)) = self.granted.front() {
            first_answered = first_answered.filter(|_| !self.answers.is_empty());
            let must_end =
                self.is_aborted || watch.has_cancelled() || first_answered.is_some_and(|at| at.elapsed() > TIME_SLICE);
            let outcome = if must_end && granted.unread().any(|scope| !self.snapshots.contains_key(scope)) {
                Err(Unanswered::Later)
            } else {
                self.rows(transaction, watch).await?
            };
            let (task, granted) = self.granted.pop_front().expect("the first stays while its rows are read");
            if let Err(unanswered) = outcome {
                self.turn_away(task, unanswered);
                continue;
            }
            self.answers.push(granted.into_answer(task));
            first_answered.get_or_insert_with(Instant::now);
        }
        self.snapshots.clear();
        Ok(position)
    }

    /// Ends the streams that are still here.
    pub fn fail(self, error: impl FnOnce() -> ApiError) {
        let waiting: Vec<_> = self.all().filter(|task| !task.has_ended()).collect();
        if !waiting.is_empty() {
            let error = error();
            waiting.into_iter().for_each(|task| task.subscriber.fail(&error));
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &ResyncTask> {
        let granted = self.granted.iter().map(|(task, _)| task);
        self.tasks.iter().chain(granted).chain(self.answers.iter().map(|answer| &answer.task))
    }

    async fn grant(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
    ) -> Result<(Visibility, u64), Error> {
        await_seen(transaction, self.hub, &self.tasks).await?;
        self.hub.engine().review(&mut self.tasks);
        // One that meets a lock again may end the transaction.
        self.tasks.sort_by_key(|task| task.lock_waits);
        let is_alone = self.tasks.len() == 1;
        let time_ms = millis(if is_alone { self.statement_time } else { TIME_SLICE });
        let limits = Limits { time_ms, size_bytes: self.hub.budget.stream_bytes() };
        let inquiries: Vec<_> = self.tasks.iter().filter(|task| task.needs_grants()).map(inquiry_of).collect();
        let argument = format::encode(&(limits, inquiries));
        let statement = transaction.prepare_cached(RESYNC).await?;
        let have_left = || self.tasks.iter().all(ResyncTask::has_ended);
        let row = watch.run(transaction.query_one(&statement, &[&argument]), have_left).await?;
        watch.has_read(row.get::<_, &[u8]>(2).len());
        let visibility = row.get::<_, &str>(0).parse()?;
        let mut results = format::decode::<Vec<Result<Resynced, ResyncRefusal>>>(row.get(2))?.into_iter();

        for task in std::mem::take(&mut self.tasks) {
            let late = |name: &str| is_alone.then(|| Refusal::of_timeout(name, time_ms));
            let granted = if task.needs_grants() {
                results.next().map_or(Err(Unanswered::Later), |result| Granted::new(&task, result, late))
            } else {
                Granted::unasked(&task)
            };
            match granted {
                Ok(granted) => self.granted.push_back((task, granted)),
                Err(unanswered) => self.turn_away(task, unanswered),
            }
        }
        Ok((visibility, row.get::<_, i64>(1).cast_unsigned()))
    }

    pub(super) fn turn_away(&mut self, task: ResyncTask, why: Unanswered) {
        self.put_off += usize::from(matches!(why, Unanswered::Later));
        self.hub.engine().turn_away(task, why);
    }
}

/// Takes the snapshot, and waits until what that sees has been streamed, so that Postgres is told of every dirty key.
async fn await_seen(transaction: &Transaction<'_>, hub: &Hub, tasks: &[ResyncTask]) -> Result<(), Error> {
    let returning = tasks.iter().filter(|task| task.resumes_from().is_some());
    let Some(retries) = returning.map(|task| task.retries).max() else { return Ok(()) };
    let flushed = flushed(transaction).await?;
    let patience = PATIENCE * 4_u32.pow(retries.min(2));
    drop(tokio::time::timeout(patience, hub.streamed().wait_for(|streamed| *streamed >= flushed)).await);
    Ok(())
}
