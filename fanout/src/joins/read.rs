//! Reads access, receipts and rows for several streams, in one snapshot.

use std::collections::HashMap;
use std::pin::pin;

use deadpool_postgres::Transaction;
use futures_util::TryStreamExt;
use shiprel::Row;
use shiprel::fact::{Refusal, is_transient};
use shiprel::format::{self, CALL_FORMAT};
use shiprel::rpc::{Join, JoinRefusal, Joined, Questions, Read, Scope};

use super::snapshot::{Rows, Snapshot, SnapshotBuilder};
use super::ticket::{Held, Ticket};
use crate::Error;
use crate::error::{ApiError, Code};
use crate::hub::Hub;
use crate::log::Visibility;

/// The most that one stream's queries may hold, as JSON.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// Once a snapshot has read this much, the streams that it has not reached wait for the next.
const BATCH_BYTES: usize = 16 << 20;

/// What Postgres said to one ticket.
pub struct Answer {
    pub ticket: Ticket,
    pub joined: Joined,
    /// For each query, its rows, or nothing if it is replayed.
    pub rows: Vec<Option<Rows>>,
}

/// Returns what the snapshot sees, and where the WAL ended just after it was taken.
///
/// Every ticket is answered, failed, or sent back to the queue. On an error, those that remain in
/// `tickets` and `answers` are the caller's.
pub async fn read(
    transaction: &Transaction<'_>,
    hub: &Hub,
    tickets: &mut Vec<Ticket>,
    answers: &mut Vec<Answer>,
) -> Result<(Visibility, u64), Error> {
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
            Ok(joined) => reader.rows(ticket, &joined).await?.map(|rows| (joined, rows)),
            Err(JoinRefusal { query, refusal }) => Err(Unanswered::Refused(query, refusal)),
        };
        let Some(ticket) = tickets.pop() else { break };
        match outcome {
            Ok((joined, rows)) => answers.push(Answer { ticket, joined, rows }),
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

enum Unanswered {
    Later,
    Again,
    NoReplay,
    Refused(Option<usize>, Refusal),
}

fn as_join(ticket: &Ticket) -> Join {
    let request = &ticket.subscriber.request;
    let questions = |held: &Held| {
        Some(Questions { tag: held.tag.clone().filter(|_| !held.questions.is_empty())?, all: held.questions.clone() })
    };
    let queries = request.queries.iter().cloned().zip(ticket.held.iter().map(questions)).collect();
    Join { identity: request.caller.identity.clone(), client: request.client.clone(), queries }
}

struct Reader<'a> {
    transaction: &'a Transaction<'a>,
    hub: &'a Hub,
    snapshots: HashMap<Scope, Snapshot>,
    size_bytes: usize,
    /// A query failed, and the transaction can read no more.
    is_aborted: bool,
}

impl Reader<'_> {
    async fn rows(&mut self, ticket: &Ticket, joined: &Joined) -> Result<Result<Vec<Option<Rows>>, Unanswered>, Error> {
        let queries = || joined.grants.iter().map(|grant| &grant.scope).zip(&ticket.held);
        // Other claims or arguments can mean other rows, though nothing in the log has changed.
        if queries().any(|(scope, held)| held.tag.as_ref().is_some_and(|tag| *tag != scope.tag())) {
            return Ok(Err(Unanswered::NoReplay));
        }
        let needs_reading = queries().any(|(scope, held)| held.tag.is_none() && !self.snapshots.contains_key(scope));
        if needs_reading && (self.is_aborted || self.size_bytes > BATCH_BYTES) {
            return Ok(Err(Unanswered::Later));
        }

        let (mut all, mut room_bytes) = (Vec::new(), MAX_STREAM_BYTES);
        for (query, (scope, held)) in queries().enumerate() {
            if held.tag.is_some() {
                all.push(None);
                continue;
            }
            if !self.snapshots.contains_key(scope) {
                let request = &ticket.subscriber.request;
                let read = Read {
                    identity: request.caller.identity.clone(),
                    query: request.queries[query].clone(),
                    filter: scope.filter.clone(),
                };
                match self.snapshot(&read, scope, room_bytes).await? {
                    Ok(snapshot) => drop(self.snapshots.insert(scope.clone(), snapshot)),
                    // A migration can overtake the statement, and the next join compiles it anew.
                    Err(_) if self.is_aborted && ticket.setbacks < 2 => return Ok(Err(Unanswered::Again)),
                    Err(refusal) => return Ok(Err(Unanswered::Refused(Some(query), refusal))),
                }
            }
            let snapshot = &self.snapshots[scope];
            room_bytes = room_bytes.saturating_sub(snapshot.size_bytes);
            all.push(Some(snapshot.rows_for(query, scope, held.digest.as_deref(), &self.hub.budget)));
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
