//! `POST /v1/mutate`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::manifest::Kind;
use shiprel::protocol::rpc::{Batch, Write};

use super::answer;
use super::input::{self, List};
use crate::error::{ApiError, Code};
use crate::token::Admitted;
use crate::{Node, events};

const MAX_WRITES: usize = 512;
const MAX_ID_BYTES: usize = 64;
/// A patch of every column that a table can have fits in this.
const MAX_CONTRACT_BYTES: usize = 64 << 10;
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
    writes: List<PostedWrite<'a>, MAX_WRITES>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PostedWrite<'a> {
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    contract: Option<String>,
    kind: Option<String>,
    id: Option<String>,
}

/// A batch, but for its identity.
pub struct Checked {
    client: String,
    first: u64,
    acknowledged: u64,
    writes: Vec<Write>,
}

pub async fn mutate(State(node): State<Arc<Node>>, caller: Admitted, body: Body) -> Result<Response, ApiError> {
    let identity = caller.signed_in()?;
    let (Checked { client, first, acknowledged, writes }, charge) = input::read(body, caller.account(), parse).await?;
    let work = async move {
        let progress = node.writes.apply(Batch { identity, client, acknowledged, first, writes }, charge).await?;
        Ok(caller.account().hold(events::settled(&progress)))
    };
    Ok(answer::with_heartbeat(work).await)
}

pub fn parse(body: &[u8]) -> Result<Checked, ApiError> {
    let Posted { client, first, acknowledged, writes } = input::parse("the body", body)?;
    let writes = writes.checked("writes")?;
    if !(1..=MAX_NUMBER).contains(&first) {
        return Err(Code::BadRequest.because(format!("\"first\" must be from 1 to {MAX_NUMBER}")));
    }
    let writes = writes.into_iter().map(PostedWrite::checked).collect::<Result<_, _>>()?;
    Ok(Checked { client: input::checked_name("client", client)?, first, acknowledged, writes })
}

impl PostedWrite<'_> {
    fn checked(self) -> Result<Write, ApiError> {
        let Self { name, args, contract, kind, id } = self;
        let unknown = || Code::BadRequest.because("\"kind\" must be accepted, request or server");
        Ok(Write {
            call: input::call(name, args)?,
            contract: contract.map(|hash| input::checked_text("contract", hash, MAX_CONTRACT_BYTES)).transpose()?,
            kind: kind.map(|name| Kind::named(&name).ok_or_else(unknown)).transpose()?,
            id: id.map(|id| input::checked_text("id", id, MAX_ID_BYTES)).transpose()?,
        })
    }
}
