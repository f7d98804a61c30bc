//! `POST /v1/fetch`: a read-only function, run once.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use shiprel::fact::{Refusal, is_transient};
use shiprel::format;
use shiprel::rpc::Fetch;

use super::input::{self, PostedCall};
use crate::error::{ApiError, Code};
use crate::token::Caller;
use crate::{Error, Node};

const MAX_WAIT: Duration = Duration::from_secs(10);

pub async fn fetch(State(node): State<Arc<Node>>, caller: Caller, body: Body) -> Result<Response, ApiError> {
    let identity = caller.signed_in()?;
    let call = input::parse::<PostedCall>("the body", &input::read(body).await?)?.checked()?;
    // A task of its own keeps the connection until Postgres is done, also if the client leaves.
    let outcome = tokio::spawn(async move { run(&node, &Fetch { identity, call }).await }).await;
    match outcome.expect("the task is never aborted").map_err(|cause| ApiError::unavailable("run queries", &cause))? {
        Some(Ok(rows)) => Ok(super::json(format!("{{\"rows\":{rows}}}"))),
        Some(Err(Refusal { sqlstate, message, .. })) => {
            // Here these two are the function's own doing: it took too long, or it writes.
            let is_own_fault = ["57014", "25006"].contains(&sqlstate.as_str());
            let code = if is_transient(&sqlstate) && !is_own_fault { Code::Unavailable } else { Code::QueryRefused };
            Err(ApiError { sqlstate: Some(sqlstate), ..code.because(message) })
        }
        None => Err(Code::Busy.because(format!("no connection for queries came free within {} s", MAX_WAIT.as_secs()))),
    }
}

async fn run(node: &Node, fetch: &Fetch) -> Result<Option<Result<String, Refusal>>, Error> {
    let Ok(client) = tokio::time::timeout(MAX_WAIT, node.fetches.get()).await else { return Ok(None) };
    let client = client?;
    let statement = client.prepare_cached("SELECT ship.fetch($1)").await?;
    let fetched = client.query_one(&statement, &[&format::encode(fetch)]).await?;
    Ok(Some(format::decode(fetched.get(0))?))
}
