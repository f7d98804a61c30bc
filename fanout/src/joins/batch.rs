//! Reads access, receipts and rows for several streams, in one snapshot.
//!
//! No stream waits long for another. A slow grant is stopped, and tried again alone.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool_postgres::Transaction;
use shiprel::access::{Grant, Scope};
use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::protocol::rpc::{LOCKED, Limits, Progress, ResyncRefusal, Resynced, TOO_LARGE};

use super::grants::{Found, Granted, Unanswered, as_join, refusal_of};
use super::snapshot::Snapshot;
use super::ticket::Ticket;
use crate::Error;
use crate::error::{ApiError, may_pass};
use crate::fair_queue::Turn;
use crate::hub::Hub;
use crate::log::{Visibility, flushed};
use crate::pool::{TIME_SLICE, Watch, millis};

/// An open transaction can leave half a record flushed, so the wait for the log is short unless that has done harm.
const PATIENCE: Duration = Duration::from_millis(10);
const JOIN: &str = "SELECT pg_current_snapshot()::text, (pg_current_wal_insert_lsn() - '0/0')::int8, ship.resync($1)";

/// What Postgres said to one ticket.
pub struct Answer {
    pub ticket: Ticket,
    pub progress: Progress,
    /// One for each query.
    pub grants: Vec<(Arc<Grant>, Found)>,
    pub is_link_matched: bool,
}

/// Each ticket moves from `tickets` through `granted` to `answers`, unless it fails or goes back to the queue.
pub struct Batch<'a> {
    pub(super) hub: &'a Hub,
    pub(super) turn: Turn<'a, Ticket>,
    pub(super) statement_time: Duration,
    tickets: Vec<Ticket>,
    /// The first is the one whose rows are being read.
    pub(super) granted: VecDeque<(Ticket, Granted)>,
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
}

impl<'a> Batch<'a> {
    pub fn new(hub: &'a Hub, tickets: Vec<Ticket>, turn: Turn<'a, Ticket>, statement_time: Duration) -> Self {
        let (granted, answers, snapshots) = Default::default();
        let (began, slice_began) = (Instant::now(), Instant::now());
        Self {
            hub,
            turn,
            statement_time,
            tickets,
            granted,
            answers,
            put_off: 0,
            snapshots,
            began,
            slice_began,
            is_aborted: false,
        }
    }

    /// Returns what the snapshot sees, and where the WAL ended after it was taken.
    pub async fn read(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
    ) -> Result<(Visibility, u64), Error> {
        let position = self.grant(transaction, watch).await?;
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
            let (mut ticket, granted) = self.granted.pop_front().expect("the first stays while its rows are read");
            if let Err(unanswered) = outcome {
                self.turn_away(ticket, unanswered);
                continue;
            }
            let Granted { progress, grants, is_link_matched, charge } = granted;
            let grants = grants.into_iter().map(|(grant, found)| (grant, found.expect("it was read"))).collect();
            ticket.charge = Some(charge);
            self.answers.push(Answer { ticket, progress, grants, is_link_matched });
            first_answered.get_or_insert_with(Instant::now);
        }
        self.snapshots.clear();
        Ok(position)
    }

    /// Ends the streams that are still here.
    pub fn fail(self, error: impl FnOnce() -> ApiError) {
        let waiting: Vec<_> = self.all().filter(|ticket| !ticket.has_ended()).collect();
        if !waiting.is_empty() {
            let error = error();
            waiting.into_iter().for_each(|ticket| ticket.subscriber.fail(&error));
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Ticket> {
        let granted = self.granted.iter().map(|(ticket, _)| ticket);
        self.tickets.iter().chain(granted).chain(self.answers.iter().map(|answer| &answer.ticket))
    }

    async fn grant(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
    ) -> Result<(Visibility, u64), Error> {
        await_seen(transaction, self.hub, &self.tickets).await?;
        self.hub.review(&mut self.tickets);
        // One that meets a lock again may end the transaction.
        self.tickets.sort_by_key(|ticket| ticket.lock_waits);
        let is_alone = self.tickets.len() == 1;
        let time_ms = millis(if is_alone { self.statement_time } else { TIME_SLICE });
        let limits = Limits { time_ms, size_bytes: self.hub.budget.stream_bytes() };
        let argument = format::encode(&(limits, self.tickets.iter().map(as_join).collect::<Vec<_>>()));
        let statement = transaction.prepare_cached(JOIN).await?;
        let have_left = || self.tickets.iter().all(Ticket::has_ended);
        let row = watch.run(transaction.query_one(&statement, &[&argument]), have_left).await?;
        watch.has_read(row.get::<_, &[u8]>(2).len());
        let visibility = row.get::<_, &str>(0).parse()?;
        let mut results = format::decode::<Vec<Result<Resynced, ResyncRefusal>>>(row.get(2))?.into_iter();

        for ticket in std::mem::take(&mut self.tickets) {
            let late = |name: &str| is_alone.then(|| Refusal::of_timeout(name, time_ms));
            match results.next().map_or(Err(Unanswered::Later), |result| Granted::new(&ticket, result, late)) {
                Ok(granted) => self.granted.push_back((ticket, granted)),
                Err(unanswered) => self.turn_away(ticket, unanswered),
            }
        }
        Ok((visibility, row.get::<_, i64>(1).cast_unsigned()))
    }

    pub(super) fn turn_away(&mut self, mut ticket: Ticket, why: Unanswered) {
        let hub = self.hub;
        ticket.charge = None;
        match why {
            Unanswered::Later => {
                self.put_off += 1;
                hub.rejoin(ticket);
            }
            Unanswered::Slow => hub.rejoin(Ticket { is_slow: true, ..ticket }),
            Unanswered::Again => hub.rejoin(ticket.set_back()),
            Unanswered::NoReplay => ticket.without_replay().into_iter().for_each(|ticket| hub.rejoin(ticket)),
            Unanswered::Refused(query, refusal) if refusal.sqlstate == LOCKED => hub.await_lock(ticket, query),
            // A partial resync reads rows past row security, and one that is hidden must not decide.
            Unanswered::Refused(Some(query), refusal)
                if refusal.sqlstate == TOO_LARGE && ticket.forget_doubted(query) =>
            {
                hub.rejoin(ticket)
            }
            Unanswered::Refused(_, refusal) if may_pass(&refusal.sqlstate) => hub.rejoin(ticket.set_back()),
            Unanswered::Refused(query, refusal) => ticket.subscriber.fail(&refusal_of(query, refusal)),
            Unanswered::Failed(error) => ticket.subscriber.fail(&error),
        }
    }
}

/// Takes the snapshot, and waits until what that sees has been streamed, so that Postgres is told of every doubt.
async fn await_seen(transaction: &Transaction<'_>, hub: &Hub, tickets: &[Ticket]) -> Result<(), Error> {
    let returning = tickets.iter().filter(|ticket| ticket.resumes_from().is_some());
    let Some(setbacks) = returning.map(|ticket| ticket.setbacks).max() else { return Ok(()) };
    let flushed = flushed(transaction).await?;
    let patience = PATIENCE * 4_u32.pow(setbacks.min(2));
    drop(tokio::time::timeout(patience, hub.streamed().wait_for(|streamed| *streamed >= flushed)).await);
    Ok(())
}
