//! Reads the rows of one stream in a batch. If that is slow, the streams that do not need them go back to the queue.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use deadpool_postgres::Transaction;
use futures_util::TryStreamExt;
use shiprel::access::Scope;
use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::protocol::rpc::{LOCKED, Read, TOO_LARGE};

use super::batch::Batch;
use crate::engine::{Found, Granted, Query, ResyncTask, Snapshot, SnapshotBuilder, Unanswered, refusal_of};
use crate::error::Error;
use crate::postgres::pool::{TIME_SLICE, Watch, millis};

impl Batch<'_> {
    /// Finds the rows of the first of `granted`.
    pub(super) async fn rows(
        &mut self,
        transaction: &Transaction<'_>,
        watch: &mut Watch<'_>,
    ) -> Result<Result<(), Unanswered>, Error> {
        (self.began, self.slice_began) = (Instant::now(), Instant::now());
        let limit_bytes = self.hub.budget.stream_bytes();
        let mut room_bytes = limit_bytes;
        for at in 0..self.granted[0].0.held.len() {
            let (task, granted) = &self.granted[0];
            let (grant, found) = &granted.grants[at];
            if let Some(found) = found {
                self.hub.metrics.partial_resyncs.inc_by(matches!(found, Found::PartialResync(..)).into());
                continue;
            }
            let (query, scope) = (task.held[at].query.clone(), grant.scope.clone());
            if !self.snapshots.contains_key(&scope) {
                if watch.has_cancelled() || (self.slice_began.elapsed() > TIME_SLICE && !self.keep_readers(&scope)) {
                    return Ok(Err(Unanswered::Later));
                }
                if self.began.elapsed() > self.statement_time {
                    return Ok(Err(too_slow(&query, self.statement_time)));
                }
                match self.snapshot(transaction, watch, &query, &scope, room_bytes).await? {
                    Ok(snapshot) => drop(self.snapshots.insert(scope.clone(), snapshot)),
                    Err(unanswered) => return Ok(Err(unanswered)),
                }
            }
            let ((task, granted), snapshot) = (&mut self.granted[0], &self.snapshots[&scope]);
            let Some(left_bytes) = room_bytes.checked_sub(snapshot.size_bytes) else {
                return Ok(Err(too_large(&query, limit_bytes)));
            };
            room_bytes = left_bytes;
            match snapshot.rows_for(query.number, &scope, task.held[at].digest.as_deref(), task.subscriber.account()) {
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
        self.read_until = None;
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
        let (began, time) = (self.began, self.statement_time);
        let is_unwanted = || !self.keep_readers(scope) || is_refused.load(Relaxed) || began.elapsed() > time;
        let fetched = watch.run(fetch, is_unwanted).await;
        watch.has_read(largest_bytes);
        self.is_aborted = fetched.is_err();

        let name = &query.subscription.call.name;
        let cause = match (&fetched, outcome) {
            (Ok(()), Ok(())) => return Ok(Ok(builder.finish())),
            (_, Err(unanswered)) => return Ok(Err(unanswered)),
            _ if watch.has_cancelled() && began.elapsed() > time => return Ok(Err(too_slow(query, time))),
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
        // A migration can overtake the statement, and the next resync compiles it anew.
        if self.granted[0].0.retries < 2 {
            return Ok(Err(Unanswered::Again));
        }
        Ok(Err(refused(Refusal::new(sqlstate, format!("Postgres could not run \"{name}\"; its log has the cause")))))
    }

    /// Sends back to the queue all that would wait for `scope` in vain. Returns whether anybody still wants it.
    fn keep_readers(&mut self, scope: &Arc<Scope>) -> bool {
        let wants = |(_, granted): &(ResyncTask, Granted)| granted.unread().any(|other| other == scope);
        let (readers, others): (VecDeque<_>, VecDeque<_>) = self.granted.drain(..).partition(wants);
        let answered = std::mem::take(&mut self.answers).into_iter().map(|answer| answer.task);
        self.turn.retain(|user| readers.iter().any(|(task, _)| task.subscriber.user() == user));
        for task in answered.chain(others.into_iter().map(|(task, _)| task)) {
            self.turn_away(task, Unanswered::Later);
        }
        (self.granted, self.slice_began) = (readers, Instant::now());
        !self.all().all(ResyncTask::has_ended)
    }

    /// The others that have this query would meet its lock too, each in a transaction of its own.
    fn turn_away_like(&mut self, locked: &Query) {
        for (task, granted) in self.granted.split_off(1) {
            let mut unread = task.held.iter().zip(&granted.grants).filter(|(_, (_, found))| found.is_none());
            let like = unread.find(|(held, _)| held.query.subscription.is_like(&locked.subscription));
            match like.map(|(held, _)| held.query.number) {
                Some(query) => self.hub.engine().await_lock(task, Some(query)),
                None => self.granted.push_back((task, granted)),
            }
        }
    }
}

fn too_slow(query: &Query, limit: Duration) -> Unanswered {
    Unanswered::Failed(refusal_of(
        Some(query.number),
        Refusal::of_timeout(&query.subscription.call.name, millis(limit)),
    ))
}

fn too_large(query: &Query, limit_bytes: usize) -> Unanswered {
    Unanswered::Refused(Some(query.number), Refusal::new(TOO_LARGE, Read::too_large(limit_bytes)))
}
