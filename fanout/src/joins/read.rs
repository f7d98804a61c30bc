//! Reads access, receipts and rows for several streams, in one snapshot.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use deadpool_postgres::Transaction;
use futures_util::TryStreamExt;
use shiprel::Row;
use shiprel::amendment::Amendment;
use shiprel::fact::{Refusal, is_transient};
use shiprel::format::{self, CALL_FORMAT};
use shiprel::rpc::{Grant, Inquiry, Join, JoinRefusal, Joined, Progress, Questions, Read, Scope};

use super::snapshot::{Rows, Snapshot, SnapshotBuilder};
use super::ticket::{Basis, Held, Ticket};
use crate::error::{ApiError, Code};
use crate::hub::Hub;
use crate::log::{Visibility, flushed};
use crate::{Error, events};

/// The most that one stream's queries may hold, as JSON.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// Once a snapshot has read this much, the streams that it has not reached wait for the next.
const BATCH_BYTES: usize = 16 << 20;

/// An open transaction can leave half a record flushed, so the wait for the log is short unless that has done harm.
const PATIENCE: Duration = Duration::from_millis(10);

/// What Postgres said to one ticket.
pub struct Answer {
    pub ticket: Ticket,
    pub progress: Progress,
    /// One for each query.
    pub grants: Vec<(Arc<Grant>, Found)>,
}

/// What the snapshot had of one query's rows.
pub enum Found {
    /// They are replayed to.
    Unread,
    Rows(Rows),
    /// With a `scope` event if the scope is another.
    Amendment(Amendment, Option<Bytes>),
}

/// Returns what the snapshot sees, and where the WAL ended after it was taken.
///
/// Every ticket is answered, failed, or sent back to the queue. On an error, those that remain in
/// `tickets` and `answers` are the caller's.
pub async fn read(
    transaction: &Transaction<'_>,
    hub: &Hub,
    tickets: &mut Vec<Ticket>,
    answers: &mut Vec<Answer>,
) -> Result<(Visibility, u64), Error> {
    await_seen(transaction, hub, tickets).await?;
    hub.review(tickets);
    let joins: Vec<_> = tickets.iter().map(as_join).collect();
    let statement = transaction
        .prepare_cached(
            "SELECT pg_current_snapshot()::text, (pg_current_wal_insert_lsn() - '0/0')::int8, ship.join($1)",
        )
        .await?;
    let row = transaction.query_one(&statement, &[&format::encode(&joins)]).await?;
    let visibility = row.get::<_, &str>(0).parse()?;
    let results: Vec<Result<Joined, JoinRefusal>> = format::decode(row.get(2))?;

    let mut reader = Reader { transaction, hub, snapshots: HashMap::new(), size_bytes: 0, is_aborted: false };
    tickets.reverse();
    for result in results {
        let Some(ticket) = tickets.last() else { break };
        let outcome = match result {
            Ok(Joined { progress, grants }) => reader.rows(ticket, grants).await?.map(|grants| (progress, grants)),
            Err(JoinRefusal { query, refusal }) => Err(Unanswered::Refused(
                query.and_then(|at| asked(ticket).nth(at)).map(|held| held.query.number),
                refusal,
            )),
        };
        let Some(ticket) = tickets.pop() else { break };
        match outcome {
            Ok((progress, grants)) => answers.push(Answer { ticket, progress, grants }),
            Err(Unanswered::Later) => hub.rejoin(ticket),
            Err(Unanswered::Again) => hub.rejoin(ticket.set_back()),
            Err(Unanswered::NoReplay) => ticket.without_replay().into_iter().for_each(|ticket| hub.rejoin(ticket)),
            Err(Unanswered::Refused(_, refusal)) if is_transient(&refusal.sqlstate) => hub.rejoin(ticket.set_back()),
            Err(Unanswered::Refused(query, Refusal { sqlstate, message, .. })) => {
                let code = if query.is_some() { Code::QueryRefused } else { Code::Unavailable };
                ticket.subscriber.fail(&ApiError { query, sqlstate: Some(sqlstate), ..code.because(message) });
            }
        }
    }
    tickets.drain(..).rev().for_each(|ticket| hub.rejoin(ticket));
    Ok((visibility, row.get::<_, i64>(1).cast_unsigned()))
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

enum Unanswered {
    Later,
    Again,
    NoReplay,
    Refused(Option<usize>, Refusal),
}

fn asked(ticket: &Ticket) -> impl Iterator<Item = &Held> {
    ticket.held.iter().filter(|held| held.undoubted().is_none())
}

fn as_join(ticket: &Ticket) -> Join {
    let request = &ticket.subscriber.request;
    let inquiry = |held: &Held| match &held.basis {
        Basis::Tag(questions) if !questions.all.is_empty() => Some(Inquiry::Questions(questions.clone())),
        Basis::Grant(_, doubts) => Some(Inquiry::Doubts(doubts.clone())),
        Basis::Nothing | Basis::Tag(_) => None,
    };
    let queries = asked(ticket).map(|held| (held.query.subscription.clone(), inquiry(held))).collect();
    Join { identity: request.caller.identity.clone(), client: request.client.clone(), queries }
}

/// The grant that Postgres's `answer` comes to, and what that does without reading the rows, if it can.
fn settle(
    held: &Held,
    (grant, amendment): (Grant, Option<Amendment>),
) -> Result<(Arc<Grant>, Option<Found>), Unanswered> {
    match (&held.basis, amendment) {
        (Basis::Grant(old, _), Some(amendment)) => {
            let new = amendment.apply(old, grant);
            let event = (new.scope != old.scope).then(|| events::scope(held.query.number, &new.scope, 1, &[]));
            Ok((Arc::new(new), Some(Found::Amendment(amendment, event))))
        }
        (Basis::Grant(old, _), None) if grant.scope == old.scope => {
            Ok((Arc::new(grant), Some(Found::Amendment(Amendment::default(), None))))
        }
        // Other claims or arguments can mean other rows, though nothing in the log has changed.
        (Basis::Tag(Questions { tag, .. }), _) if *tag != grant.scope.tag() => Err(Unanswered::NoReplay),
        (Basis::Tag(_), _) => Ok((Arc::new(grant), Some(Found::Unread))),
        _ => Ok((Arc::new(grant), None)),
    }
}

struct Reader<'a> {
    transaction: &'a Transaction<'a>,
    hub: &'a Hub,
    snapshots: HashMap<Arc<Scope>, Snapshot>,
    size_bytes: usize,
    /// A query failed, and the transaction can read no more.
    is_aborted: bool,
}

impl Reader<'_> {
    async fn rows(
        &mut self,
        ticket: &Ticket,
        answers: Vec<(Grant, Option<Amendment>)>,
    ) -> Result<Result<Vec<(Arc<Grant>, Found)>, Unanswered>, Error> {
        let mut answers = answers.into_iter();
        let settled = ticket.held.iter().map(|held| match held.undoubted() {
            Some(grant) => Ok((grant.clone(), Some(Found::Unread))),
            None => settle(held, answers.next().expect("Postgres answers each query")),
        });
        let settled = match settled.collect::<Result<Vec<_>, _>>() {
            Ok(settled) => settled,
            Err(unanswered) => return Ok(Err(unanswered)),
        };
        let needs_reading =
            settled.iter().any(|(grant, found)| found.is_none() && !self.snapshots.contains_key(&grant.scope));
        if needs_reading && (self.is_aborted || self.size_bytes > BATCH_BYTES) {
            return Ok(Err(Unanswered::Later));
        }

        let (mut all, mut room_bytes) = (Vec::new(), MAX_STREAM_BYTES);
        for ((grant, found), Held { query, digest, .. }) in settled.into_iter().zip(&ticket.held) {
            if let Some(found) = found {
                self.hub.metrics.amendments.inc_by(matches!(found, Found::Amendment(..)).into());
                all.push((grant, found));
                continue;
            }
            let scope = &grant.scope;
            if !self.snapshots.contains_key(scope) {
                let identity = ticket.subscriber.request.caller.identity.clone();
                let read = Read { identity, query: query.subscription.clone(), filter: scope.filter.clone() };
                match self.snapshot(&read, scope, room_bytes).await? {
                    Ok(snapshot) => drop(self.snapshots.insert(scope.clone(), snapshot)),
                    // A migration can overtake the statement, and the next join compiles it anew.
                    Err(_) if self.is_aborted && ticket.setbacks < 2 => return Ok(Err(Unanswered::Again)),
                    Err(refusal) => return Ok(Err(Unanswered::Refused(Some(query.number), refusal))),
                }
            }
            let snapshot = &self.snapshots[scope];
            room_bytes = room_bytes.saturating_sub(snapshot.size_bytes);
            let rows = snapshot.rows_for(query.number, scope, digest.as_deref(), &self.hub.budget);
            all.push((grant, Found::Rows(rows)));
        }
        Ok(Ok(all))
    }

    async fn snapshot(
        &mut self,
        read: &Read,
        scope: &Scope,
        room_bytes: usize,
    ) -> Result<Result<Snapshot, Refusal>, Error> {
        let statement = self.transaction.prepare_cached("SELECT ship.rows($1)").await?;
        self.hub.metrics.snapshots.inc();
        let mut builder = SnapshotBuilder::default();
        let fetch = async {
            let mut chunks = pin!(self.transaction.query_raw(&statement, [format::encode(read)]).await?);
            while builder.size_bytes <= room_bytes
                && let Some(chunk) = chunks.try_next().await?
            {
                for row in format::items::<Row>(chunk.get(0), CALL_FORMAT)? {
                    builder.push(scope, &row?);
                }
            }
            Ok(())
        };
        let fetched = fetch.await;
        self.size_bytes += builder.size_bytes;
        let refusal =
            |sqlstate: &str, message| Ok(Err(Refusal { sqlstate: sqlstate.to_owned(), message, constraint: None }));
        match fetched {
            Ok(()) if builder.size_bytes <= room_bytes => Ok(Ok(builder.finish(&self.hub.budget))),
            Ok(()) => refusal(
                "54000",
                format!("the rows of one stream's queries may take up to {} MB", MAX_STREAM_BYTES >> 20),
            ),
            Err(Error::Postgres(ref error)) if let Some(code) = error.code() => {
                self.is_aborted = true;
                tracing::warn!(query = read.query.call.name, sqlstate = code.code(), "a live query failed");
                refusal(
                    code.code(),
                    format!("Postgres could not run \"{}\"; its log has the cause", read.query.call.name),
                )
            }
            Err(error) => Err(error),
        }
    }
}
