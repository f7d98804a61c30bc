//! One POST on its way through Postgres, and what each outcome means for it.

use std::time::{Duration, Instant};

use shiprel::log::fact::{Refusal, is_transient};
use shiprel::protocol::messages::{ApiError, ErrorCode};
use shiprel::protocol::rpc::{Applied, Batch, MAX_UNACKNOWLEDGED_BYTES, Progress, Stop, Write};
use tokio::sync::oneshot;

use crate::engine::{Charge, is_exhausted};
use crate::error::Error;

/// After this long, a blocked request is handed back to the client to send again.
const PATIENCE: Duration = Duration::from_secs(10);
/// A page that closes as it sends still has its writes applied, if that takes no longer than this.
const GRACE: Duration = Duration::from_secs(1);
/// More than this shares no transaction.
const LARGE_BYTES: usize = 256 << 10;

type Outcome = Result<Progress, ApiError>;

pub struct Job {
    batch: Batch,
    /// How many of its writes are settled.
    done: usize,
    progress: Progress,
    arrived: Instant,
    /// When the last of them was, or else when it arrived.
    advanced: Instant,
    reply: oneshot::Sender<Outcome>,
    charge: Charge,
    pub is_large: bool,
    /// The next write has run out of memory by itself, and is to be settled with this.
    pub refusal: Option<Refusal>,
}

pub enum Next {
    Continue,
    RunAlone,
    RetryAlone,
    Reply(Outcome),
}

impl Job {
    pub fn new(batch: Batch, mut charge: Charge, reply: oneshot::Sender<Outcome>) -> Result<Self, ApiError> {
        charge.grow(size_of::<Self>() + size_of_val(&batch.writes[..]) + batch.identity.claims.len())?;
        let is_large = batch.writes.iter().map(|write| write.call.args.len()).sum::<usize>() > LARGE_BYTES;
        let (progress, now) = (Progress::default(), Instant::now());
        Ok(Self { batch, done: 0, progress, arrived: now, advanced: now, reply, charge, is_large, refusal: None })
    }

    pub fn client(&self) -> (String, String) {
        (self.batch.identity.user.clone(), self.batch.client.clone())
    }

    /// The room that it takes in a group.
    pub fn weight(&self) -> usize {
        (self.batch.writes.len() - self.done).max(1)
    }

    pub fn is_next_large(&self) -> bool {
        self.next_write().is_some_and(|write| write.call.args.len() > LARGE_BYTES)
    }

    pub fn is_abandoned(&self) -> bool {
        self.reply.is_closed() && self.arrived.elapsed() > GRACE
    }

    pub fn has_waited(&self, limit: Duration) -> bool {
        self.advanced.elapsed() > limit.max(PATIENCE) && self.refusal.is_none()
    }

    pub fn next_batch(&self, most: usize) -> Batch {
        let Batch { identity, client, acknowledged, first, writes } = &self.batch;
        Batch {
            identity: identity.clone(),
            client: client.clone(),
            acknowledged: *acknowledged,
            first: first + self.done as u64,
            writes: writes[self.done..].iter().take(most).cloned().collect(),
        }
    }

    pub fn advance(&mut self, Applied { count, mut progress, stop, .. }: Applied, was_alone: bool) -> Next {
        self.done += count;
        if count > 0 {
            (self.advanced, self.refusal) = (Instant::now(), None);
        }
        let (settled, next) = (progress.settled, self.batch.first + self.done as u64);
        progress.outcomes.retain(|(n, _)| *n < next);
        if let Err(full) = self.charge.grow(progress.size_bytes()) {
            return Next::Reply(Err(full));
        }
        self.progress.settled = settled;
        self.progress.outcomes.extend(progress.outcomes);
        let conflict = |code: ErrorCode, message: String| {
            Next::Reply(Err(ApiError { settled: Some(settled), ..code.because(message) }))
        };
        match stop {
            None if self.next_write().is_none() => Next::Reply(Ok(std::mem::take(&mut self.progress))),
            None => Next::Continue,
            Some(Stop::Transient(cause)) => self.retry(cause, was_alone),
            Some(Stop::Unacknowledged) => {
                let limit = MAX_UNACKNOWLEDGED_BYTES >> 20;
                conflict(
                    ErrorCode::Busy,
                    format!("this client has over {limit} MB of refusals and results: send \"acknowledged\""),
                )
            }
            Some(Stop::MustBeAlone) => Next::RunAlone,
            Some(Stop::OutOfOrder) => {
                conflict(ErrorCode::OutOfOrder, format!("write {next} is out of order: the next is {}", settled + 1))
            }
            Some(Stop::Reused) => {
                conflict(ErrorCode::NumberReused, format!("this client's write {next} was another write"))
            }
        }
    }

    /// The whole call failed. Sending it again is safe even if it committed.
    pub fn after_failure(&mut self, error: &Error, had_company: bool, was_alone: bool) -> Next {
        let sqlstate = if let Error::Postgres(error) = error { error.code().map(|code| code.code()) } else { None };
        match sqlstate {
            Some(sqlstate) if had_company || is_transient(sqlstate) => {
                self.retry(Refusal::new(sqlstate, error.to_string()), was_alone)
            }
            _ => Next::Reply(Err(error.while_doing("apply writes"))),
        }
    }

    pub fn reply(self, outcome: Outcome) {
        drop(self.reply.send(outcome));
    }

    fn next_write(&self) -> Option<&Write> {
        self.batch.writes.get(self.done)
    }

    fn retry(&mut self, cause: Refusal, was_alone: bool) -> Next {
        if is_exhausted(&cause.sqlstate) && self.refusal.is_none() {
            // In a group, another write may have been the cause.
            self.refusal = was_alone.then_some(cause);
            return Next::RunAlone;
        }
        if self.advanced.elapsed() < PATIENCE {
            return Next::RetryAlone;
        }
        tracing::warn!(mutation = self.next_write().map(|write| &write.call.name), "a write is held up");
        Next::Reply(Err(
            ErrorCode::Unavailable.because(format!("a write is held up ({}); send it again", cause.message))
        ))
    }
}
