//! `POST /v1/mutate`.

use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use shiprel::manifest::Kind;
use shiprel::protocol::messages::{ApiError, ErrorCode, MutateRequest, WriteRequest};
use shiprel::protocol::rpc::{Batch, Write};

use super::node::Node;
use super::response::ErrorResponse;
use super::{input, response};
use crate::engine::{Admitted, POSTGRES_EPOCH, events, fields};

const MAX_ID_BYTES: usize = 64;
/// A patch of every column that a table can have fits in this.
const MAX_CONTRACT_BYTES: usize = 64 << 10;
/// The largest integer that JavaScript counts to.
const MAX_NUMBER: u64 = (1 << 53) - 1;
/// The years 1970 to 9999.
const DEVICE_TIMES_MS: Range<i64> = 0..253_402_300_800_000;

/// A batch, but for its identity.
pub struct Checked {
    client: String,
    first: u64,
    acknowledged: u64,
    writes: Vec<Write>,
}

pub async fn mutate(State(node): State<Arc<Node>>, caller: Admitted, body: Body) -> Result<Response, ErrorResponse> {
    let identity = caller.signed_in()?;
    let (Checked { client, first, acknowledged, writes }, charge) = input::read(body, caller.account(), parse).await?;
    let work = async move {
        let progress = node.writes.apply(Batch { identity, client, acknowledged, first, writes }, charge).await?;
        Ok(caller.account().hold(events::settled(&progress)))
    };
    Ok(response::with_heartbeat(work).await)
}

pub fn parse(body: &[u8]) -> Result<Checked, ApiError> {
    let MutateRequest { client, first, acknowledged, writes } = fields::parse("the body", body)?;
    let writes = writes.checked("writes")?;
    if !(1..=MAX_NUMBER).contains(&first) {
        return Err(ErrorCode::BadRequest.because(format!("\"first\" must be from 1 to {MAX_NUMBER}")));
    }
    let writes = writes.into_iter().map(checked).collect::<Result<_, _>>()?;
    Ok(Checked { client: fields::checked_name("client", client)?, first, acknowledged, writes })
}

fn checked(WriteRequest { name, args, contract, kind, id, at }: WriteRequest) -> Result<Write, ApiError> {
    let unknown = || ErrorCode::BadRequest.because("\"kind\" must be accepted, request or server");
    Ok(Write {
        call: fields::call(name, args)?,
        contract: contract.map(|hash| fields::checked_text("contract", hash, MAX_CONTRACT_BYTES)).transpose()?,
        kind: kind.map(|name| Kind::named(&name).ok_or_else(unknown)).transpose()?,
        id: id.map(|id| fields::checked_text("id", id, MAX_ID_BYTES)).transpose()?,
        // A clock that is far off is no reason to refuse a write.
        device_at: at.filter(|ms| DEVICE_TIMES_MS.contains(ms)).map(|ms| ms * 1000 - POSTGRES_EPOCH.as_micros() as i64),
    })
}
