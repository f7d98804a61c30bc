//! Runs the functions of `ship.query`.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use shiprel::format;
use shiprel::log::fact::Refusal;
use shiprel::protocol::messages::{ApiError, ErrorCode};
use shiprel::protocol::rpc::{Call, Fetch, Identity, Limits, TIMED_OUT};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::database::Database;
use super::pool::{Pool, millis};
use crate::config::Config;
use crate::engine::{Budget, Charge, may_pass};
use crate::error::Error;
use crate::fair_queue::FairQueue;

const MAX_WAIT: Duration = Duration::from_secs(10);
/// The extension keeps the time.
const SETTINGS: &str = "SET statement_timeout = 0";

type Outcome = Result<Bytes, ApiError>;

pub struct Fetches {
    queue: FairQueue<Job>,
    pool: Pool,
    limits: Limits,
}

struct Job {
    fetch: Fetch,
    charge: Charge,
    started: oneshot::Sender<()>,
    reply: oneshot::Sender<Outcome>,
}

impl Fetches {
    pub fn start(database: &Database, config: &Config, budget: &Budget, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let workers = config.fetch_connections.into();
        let limits = Limits { time_ms: millis(config.statement_time()), size_bytes: budget.fetch_bytes() };
        let fetches =
            Arc::new(Self { queue: FairQueue::new(workers), pool: Pool::new(database, workers, SETTINGS), limits });
        for _ in 0..workers {
            tasks.spawn(fetches.clone().work());
        }
        fetches
    }

    /// Gives the body of the answer. Dropping the future cancels the fetch.
    pub async fn run(&self, identity: Identity, call: Call, charge: Charge) -> Outcome {
        let ((started, start), (reply, outcome)) = (oneshot::channel(), oneshot::channel());
        let user = identity.user.clone();
        self.queue.push(&user, Job { fetch: Fetch { identity, call, limits: self.limits }, charge, started, reply });
        if tokio::time::timeout(MAX_WAIT, start).await.is_err() {
            return Err(
                ErrorCode::Busy.because(format!("no connection for queries came free within {} s", MAX_WAIT.as_secs()))
            );
        }
        outcome.await.unwrap_or_else(|_| Err(ApiError::stopping()))
    }

    async fn work(self: Arc<Self>) {
        loop {
            let (jobs, _turn) = self.queue.take(|_, _| false).await;
            for Job { fetch, charge, started, reply } in jobs {
                if started.send(()).is_ok() {
                    let fetched = self.call(&fetch, || reply.is_closed()).await;
                    if !reply.is_closed() {
                        drop(reply.send(answer(fetched, charge)));
                    }
                }
            }
        }
    }

    async fn call(&self, fetch: &Fetch, has_left: impl Fn() -> bool) -> Result<Result<String, Refusal>, Error> {
        let (mut connection, argument) = (self.pool.get().await?, format::encode(fetch));
        let (client, watch) = connection.split();
        let statement = client.prepare_cached("SELECT ship.fetch($1)").await?;
        let row = watch.run(client.query_one(&statement, &[&argument]), has_left).await?;
        watch.has_read(row.get::<_, &[u8]>(0).len());
        Ok(format::decode(row.get(0))?)
    }
}

fn answer(fetched: Result<Result<String, Refusal>, Error>, mut charge: Charge) -> Outcome {
    match fetched.map_err(|cause| cause.while_doing("run queries"))? {
        Ok(rows) => {
            charge.resize(rows.len())?;
            Ok(charge.account().hold(response(&rows)))
        }
        Err(Refusal { sqlstate, message, .. }) => {
            // Here these two are the function's own doing: it took too long, or it writes.
            let is_own_fault = [TIMED_OUT, "25006"].contains(&sqlstate.as_str());
            let code =
                if may_pass(&sqlstate) && !is_own_fault { ErrorCode::Unavailable } else { ErrorCode::QueryRefused };
            Err(ApiError { sqlstate: Some(sqlstate), ..code.because(message) })
        }
    }
}

fn response(rows: &str) -> String {
    ["{\"rows\":", rows, "}"].concat()
}

#[cfg(test)]
mod tests {
    use shiprel::protocol::messages::{Cell, FetchResponse};

    #[test]
    fn a_response_that_is_written_by_hand_is_the_declared_one() {
        let parsed: FetchResponse = serde_json::from_str(&super::response("[[1]]")).unwrap();
        assert_eq!(parsed, FetchResponse { rows: vec![vec![Cell::Int(1)]] });
    }
}
