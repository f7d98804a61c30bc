//! `POST /v1/mutate`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use shiprel::rpc::Batch;

use super::input::{self, PostedCall};
use crate::error::{ApiError, Code};
use crate::token::Caller;
use crate::{Node, events};

const MAX_WRITES: usize = 512;
/// The largest integer that JavaScript counts to.
const MAX_NUMBER: u64 = (1 << 53) - 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Posted<'a> {
    client: String,
    first: u64,
    #[serde(default)]
    acknowledged: u64,
    #[serde(borrow)]
    writes: Vec<PostedCall<'a>>,
}

pub async fn mutate(State(node): State<Arc<Node>>, caller: Caller, body: Body) -> Result<Response, ApiError> {
    let identity = caller.signed_in()?;
    let batch = {
        let body = input::read(body).await?;
        let Posted { client, first, acknowledged, writes } = input::parse("the body", &body)?;
        input::at_most(MAX_WRITES, "writes", writes.len())?;
        if !(1..=MAX_NUMBER).contains(&first) {
            return Err(Code::BadRequest.because(format!("\"first\" must be from 1 to {MAX_NUMBER}")));
        }
        let writes = writes.into_iter().map(PostedCall::checked).collect::<Result<_, _>>()?;
        Batch { identity, client: input::checked_name("client", client)?, acknowledged, first, writes }
    };
    Ok(super::json(events::settled(&node.writes.apply(batch).await?)))
}
