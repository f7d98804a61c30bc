//! `POST /v1/presence`: all that a client wants to show, in the rooms of one stream.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::input::{self, List};
use crate::Node;
use crate::error::{ApiError, Code};
use crate::presence::{self, Post, SeatId};
use crate::token::Admitted;

const MAX_STATES: usize = 64;
const MAX_STATE_BYTES: usize = 1024;
const MAX_ID_BYTES: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Posted<'a> {
    seat: String,
    previous: Option<String>,
    n: u64,
    #[serde(borrow)]
    states: List<PostedState<'a>, MAX_STATES>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PostedState<'a> {
    query: usize,
    id: String,
    #[serde(borrow)]
    state: &'a RawValue,
}

/// The seat may be on another node, so the answer says only that the post is on its way.
pub async fn presence(State(node): State<Arc<Node>>, caller: Admitted, body: Body) -> Result<Response, ApiError> {
    let user = caller.signed_in()?.user;
    let (post, mut charge) = input::read(body, caller.account(), |body| parse(body, user)).await?;
    charge.resize(post.size_bytes())?;
    node.presence.put(Post { _charge: Some(charge), ..post })?;
    Ok(super::json("{}"))
}

pub fn parse(body: &[u8], user: String) -> Result<Post, ApiError> {
    let Posted { seat, previous, n, states } = input::parse("the body", body)?;
    let states = states.checked("states")?.into_iter().map(checked).collect::<Result<_, _>>()?;
    let previous = previous.map(|previous| seat_id("previous", &previous)).transpose()?;
    Ok(Post { user, seat: seat_id("seat", &seat)?, previous, n, states, _charge: None })
}

fn seat_id(field: &str, text: &str) -> Result<SeatId, ApiError> {
    SeatId::parse(text)
        .ok_or_else(|| Code::BadRequest.because(format!("\"{field}\" is not a seat that a stream named")))
}

fn checked(PostedState { query, id, state }: PostedState<'_>) -> Result<presence::State, ApiError> {
    let size_bytes = state.get().len();
    if size_bytes > MAX_STATE_BYTES {
        return Err(Code::TooLarge.because(format!("a state has at most {MAX_STATE_BYTES} bytes, not {size_bytes}")));
    }
    if !state.get().starts_with('{') {
        return Err(Code::BadRequest.because("a \"state\" must be a JSON object"));
    }
    // JSON allows a line break only between tokens, and there it would end the event.
    let json = state.get().replace(['\r', '\n'], "");
    Ok(presence::State { query, id: input::checked_text("id", id, MAX_ID_BYTES)?, json })
}
