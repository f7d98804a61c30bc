//! One POST on its way through Postgres, and what each outcome means for it.

use std::time::{Duration, Instant};

use shiprel::fact::is_transient;
use shiprel::rpc::{Applied, Batch, MAX_UNACKNOWLEDGED_BYTES, Progress, Stop, Write};
use tokio::sync::oneshot;

use crate::Error;
use crate::error::{ApiError, Code};

/// After this long, a blocked request is handed back to the client to send again.
const PATIENCE: Duration = Duration::from_secs(20);

type Outcome = Result<Progress, ApiError>;

pub struct Job {
    batch: Batch,
    /// How many of its writes are settled.
    done: usize,
    progress: Progress,
    arrived: Instant,
    reply: oneshot::Sender<Outcome>,
    pub size_bytes: usize,
}

pub enum Next {
    Continue,
    RunAlone,
    RetryAlone,
    Reply(Outcome),
}

impl Job {
    pub fn new(batch: Batch, reply: oneshot::Sender<Outcome>) -> Self {
        let writes = batch.writes.iter().map(|write @ Write { call, contract, id, .. }| {
            size_of_val(write)
                + [&call.name, &call.args].into_iter().chain(contract).chain(id).map(String::len).sum::<usize>()
        });
        let size_bytes = size_of::<Self>() + batch.identity.claims.len() + writes.sum::<usize>();
        Self { batch, done: 0, progress: Progress::default(), arrived: Instant::now(), reply, size_bytes }
    }

    pub fn client(&self) -> (String, String) {
        (self.batch.identity.user.clone(), self.batch.client.clone())
    }

    pub fn remaining(&self) -> usize {
        self.batch.writes.len() - self.done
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

    pub fn advance(&mut self, Applied { count, progress, stop, .. }: Applied) -> Next {
        self.done += count;
        let (settled, next) = (progress.settled, self.batch.first + self.done as u64);
        self.progress.settled = settled;
        self.progress.outcomes.extend(progress.outcomes.into_iter().filter(|(n, _)| *n < next));
        let conflict = |code: Code, message: String| {
            Next::Reply(Err(ApiError { settled: Some(settled), ..code.because(message) }))
        };
        match stop {
            None if self.remaining() == 0 => Next::Reply(Ok(std::mem::take(&mut self.progress))),
            None => Next::Continue,
            Some(Stop::Transient(cause)) => self.retry(&cause.message),
            Some(Stop::Unacknowledged) => {
                let limit = MAX_UNACKNOWLEDGED_BYTES >> 20;
                conflict(
                    Code::Busy,
                    format!("this client has over {limit} MB of refusals and results: send \"acknowledged\""),
                )
            }
            Some(Stop::MustBeAlone) => Next::RunAlone,
            Some(Stop::OutOfOrder) => {
                conflict(Code::OutOfOrder, format!("write {next} is out of order: the next is {}", settled + 1))
            }
            Some(Stop::Reused) => conflict(Code::NumberReused, format!("this client's write {next} was another write")),
        }
    }

    /// The whole call failed. Sending it again is safe even if it committed.
    pub fn after_failure(&self, error: &Error, had_company: bool) -> Next {
        let sqlstate = if let Error::Postgres(error) = error { error.code().map(|code| code.code()) } else { None };
        match sqlstate {
            Some(sqlstate) if had_company || is_transient(sqlstate) => self.retry(&error.to_string()),
            _ => Next::Reply(Err(ApiError::unavailable("apply writes", error))),
        }
    }

    pub fn reply(self, outcome: Outcome) {
        drop(self.reply.send(outcome));
    }

    fn retry(&self, cause: &str) -> Next {
        if self.arrived.elapsed() < PATIENCE && !self.reply.is_closed() {
            return Next::RetryAlone;
        }
        tracing::warn!(mutation = self.batch.writes.get(self.done).map(|write| &write.call.name), "a write is held up");
        Next::Reply(Err(Code::Unavailable.because(format!("a write is held up ({cause}); send it again"))))
    }
}
