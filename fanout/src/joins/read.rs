//! Reads access, receipts and rows for several streams, in one snapshot.
//!
//! No stream waits long for another. A slow grant is stopped, and tried again alone. Slow rows are read on, and the
//! streams that do not need them go back to the queue.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use deadpool_postgres::Transaction;
use futures_util::TryStreamExt;
use shiprel::fact::Refusal;
use shiprel::format;
use shiprel::rpc::{Grant, JoinRefusal, Joined, LOCKED, Limits, Progress, Read, Scope, TOO_LARGE};

use super::grants::{Found, Granted, Unanswered, as_join, refusal_of};
use super::snapshot::{Snapshot, SnapshotBuilder};
use super::ticket::Ticket;
use crate::Error;
use crate::error::{ApiError, may_pass};
use crate::fair_queue::Turn;
use crate::hub::Hub;
use crate::log::{Visibility, flushed};
use crate::pool::{TIME_SLICE, Watch, millis};
use crate::subscriber::Query;

/// An open transaction can leave half a record flushed, so the wait for the log is short unless that has done harm.
const PATIENCE: Duration = Duration::from_millis(10);
const JOIN: &str = "SELECT pg_current_snapshot()::text, (pg_current_wal_insert_lsn() - '0/0')::int8, ship.join($1)";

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
    hub: &'a Hub,
    turn: Turn<'a, Ticket>,
    statement_time: Duration,
    tickets: Vec<Ticket>,
    /// The first is the one whose rows are being read.
    granted: VecDeque<(Ticket, Granted)>,
    pub answers: Vec<Answer>,
    /// How many have gone back to the queue for lack of time.
    pub put_off: usize,
    snapshots: HashMap<Arc<Scope>, Snapshot>,
    /// Since when the others have waited for the first of `granted`, or were last asked whether they need to.
    slice_began: Instant,
    /// A query failed, and the transaction can read no more.
    is_aborted: bool,
}

impl<'a> Batch<'a> {
    pub fn new(hub: &'a Hub, tickets: Vec<Ticket>, turn: Turn<'a, Ticket>, statement_time: Duration) -> Self {
        let (granted, answers, snapshots) = Default::default();
        let slice_began = Instant::now();
        Self {
            hub,
            turn,
            statement_time,
            tickets,
            granted,
            answers,
            put_off: 0,
            snapshots,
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

    fn all(&self) -> impl Iterator<Item = &Ticket> {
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
        let mut results = format::decode::<Vec<Result<Joined, JoinRefusal>>>(row.get(2))?.into_iter();

        for ticket in std::mem::take(&mut self.tickets) {
            let late = |name: &str| is_alone.then(|| Refusal::of_timeout(name, time_ms));
            match results.next().map_or(Err(Unanswered::Later), |result| Granted::new(&ticket, result, late)) {
                Ok(granted) => self.granted.push_back((ticket, granted)),
                Err(unanswered) => self.turn_away(ticket, unanswered),
            }
        }
        Ok((visibility, row.get::<_, i64>(1).cast_unsigned()))
    }

    /// Finds the rows of the first of `granted`.
    async fn rows(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
    ) -> Result<Result<(), Unanswered>, Error> {
        self.slice_began = Instant::now();
        let limit_bytes = self.hub.budget.stream_bytes();
        let mut room_bytes = limit_bytes;
        for at in 0..self.granted[0].0.held.len() {
            let (ticket, granted) = &self.granted[0];
            let (grant, found) = &granted.grants[at];
            if let Some(found) = found {
                self.hub.metrics.amendments.inc_by(matches!(found, Found::Amendment(..)).into());
                continue;
            }
            let (query, scope) = (ticket.held[at].query.clone(), grant.scope.clone());
            if !self.snapshots.contains_key(&scope) {
                if watch.has_cancelled() || (self.slice_began.elapsed() > TIME_SLICE && !self.keep_readers(&scope)) {
                    return Ok(Err(Unanswered::Later));
                }
                match self.snapshot(transaction, watch, &query, &scope, room_bytes).await? {
                    Ok(snapshot) => drop(self.snapshots.insert(scope.clone(), snapshot)),
                    Err(unanswered) => return Ok(Err(unanswered)),
                }
            }
            let ((ticket, granted), snapshot) = (&mut self.granted[0], &self.snapshots[&scope]);
            let Some(left_bytes) = room_bytes.checked_sub(snapshot.size_bytes) else {
                return Ok(Err(too_large(&query, limit_bytes)));
            };
            room_bytes = left_bytes;
            match snapshot.rows_for(
                query.number,
                &scope,
                ticket.held[at].digest.as_deref(),
                ticket.subscriber.account(),
            ) {
                Ok(rows) => granted.grants[at].1 = Some(Found::Rows(rows)),
                Err(full) => return Ok(Err(Unanswered::Failed(full))),
            }
        }
        Ok(Ok(()))
    }

    async fn snapshot(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
        query: &Query,
        scope: &Arc<Scope>,
        room_bytes: usize,
    ) -> Result<Result<Snapshot, Unanswered>, Error> {
        let statement = transaction.prepare_cached("SELECT ship.rows($1)").await?;
        self.hub.metrics.snapshots.inc();
        let (subscriber, limit_bytes) = (&self.granted[0].0.subscriber, self.hub.budget.stream_bytes());
        let identity = subscriber.request.caller.identity.clone();
        let read = Read { identity, query: query.subscription.clone(), filter: scope.filter.clone(), limit_bytes };
        let refused = |refusal| Unanswered::Refused(Some(query.number), refusal);

        let (mut builder, mut largest_bytes) = (SnapshotBuilder::new(subscriber.account()), 0);
        let (mut outcome, is_refused) = (Ok(()), AtomicBool::new(false));
        // After a refusal it reads on, since the connection is busy until Postgres has stopped.
        let fetch = async {
            let mut chunks = pin!(transaction.query_raw(&statement, [format::encode(&read)]).await?);
            while let Some(chunk) = chunks.try_next().await? {
                largest_bytes = largest_bytes.max(chunk.get::<_, &[u8]>(0).len());
                if outcome.is_ok() {
                    outcome = builder.push(scope, chunk.get(0))?.map_err(Unanswered::Failed);
                    if builder.size_bytes > room_bytes {
                        outcome = Err(too_large(query, limit_bytes));
                    }
                    is_refused.store(outcome.is_err(), Relaxed);
                }
            }
            Ok::<_, Error>(())
        };
        let (began, time) = (Instant::now(), self.statement_time);
        let is_unwanted = || !self.keep_readers(scope) || is_refused.load(Relaxed) || began.elapsed() > time;
        let fetched = watch.run(fetch, is_unwanted).await;
        watch.has_read(largest_bytes);
        self.is_aborted = fetched.is_err();

        let name = &query.subscription.call.name;
        let cause = match (&fetched, outcome) {
            (Ok(()), Ok(())) => return Ok(Ok(builder.finish())),
            (_, Err(unanswered)) => return Ok(Err(unanswered)),
            _ if watch.has_cancelled() && began.elapsed() > time => {
                return Ok(Err(Unanswered::Failed(refusal_of(
                    Some(query.number),
                    Refusal::of_timeout(name, millis(time)),
                ))));
            }
            _ if watch.has_cancelled() => return Ok(Err(Unanswered::Later)),
            (Err(Error::Postgres(error)), _) if let Some(cause) = error.as_db_error() => cause,
            _ => return Err(fetched.expect_err("it was matched above")),
        };
        let sqlstate = cause.code().code();
        if sqlstate == LOCKED {
            self.turn_away_like(query);
        }
        if sqlstate == TOO_LARGE || sqlstate == LOCKED {
            return Ok(Err(refused(Refusal::new(sqlstate, cause.message().to_owned()))));
        }
        tracing::warn!(query = name, sqlstate, "a live query failed");
        // A migration can overtake the statement, and the next join compiles it anew.
        if self.granted[0].0.setbacks < 2 {
            return Ok(Err(Unanswered::Again));
        }
        Ok(Err(refused(Refusal::new(sqlstate, format!("Postgres could not run \"{name}\"; its log has the cause")))))
    }

    /// Sends back to the queue all that would wait for `scope` in vain. Returns whether anybody still wants it.
    fn keep_readers(&mut self, scope: &Arc<Scope>) -> bool {
        let wants = |(_, granted): &(Ticket, Granted)| granted.unread().any(|other| other == scope);
        let (readers, others): (VecDeque<_>, VecDeque<_>) = self.granted.drain(..).partition(wants);
        let answered = std::mem::take(&mut self.answers).into_iter().map(|answer| answer.ticket);
        self.turn.retain(|user| readers.iter().any(|(ticket, _)| ticket.subscriber.user() == user));
        for ticket in answered.chain(others.into_iter().map(|(ticket, _)| ticket)) {
            self.turn_away(ticket, Unanswered::Later);
        }
        (self.granted, self.slice_began) = (readers, Instant::now());
        !self.all().all(Ticket::has_ended)
    }

    /// The others that have this query would meet its lock too, each in a transaction of its own.
    fn turn_away_like(&mut self, locked: &Query) {
        for (ticket, granted) in self.granted.split_off(1) {
            let mut unread = ticket.held.iter().zip(&granted.grants).filter(|(_, (_, found))| found.is_none());
            let like = unread.find(|(held, _)| held.query.subscription.is_like(&locked.subscription));
            match like.map(|(held, _)| held.query.number) {
                Some(query) => self.hub.await_lock(ticket, Some(query)),
                None => self.granted.push_back((ticket, granted)),
            }
        }
    }

    fn turn_away(&mut self, mut ticket: Ticket, why: Unanswered) {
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
            Unanswered::Refused(_, refusal) if may_pass(&refusal.sqlstate) => hub.rejoin(ticket.set_back()),
            Unanswered::Refused(query, refusal) => ticket.subscriber.fail(&refusal_of(query, refusal)),
            Unanswered::Failed(error) => ticket.subscriber.fail(&error),
        }
    }
}

fn too_large(query: &Query, limit_bytes: usize) -> Unanswered {
    Unanswered::Refused(Some(query.number), Refusal::new(TOO_LARGE, Read::too_large(limit_bytes)))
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
