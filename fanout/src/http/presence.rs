//! `POST /v1/presence`: all that a client wants to show, in the rooms of one stream.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use shiprel::protocol::messages::{ApiError, ErrorCode, PresenceRequest, PresenceState};

use super::node::Node;
use super::response::ErrorResponse;
use super::{input, response};
use crate::engine::{Admitted, fields};
use crate::presence::{ParticipantId, PeerState, Post};

const MAX_STATE_BYTES: usize = 1024;
const MAX_ID_BYTES: usize = 64;

/// The participant may be on another node, so the answer says only that the post is on its way.
pub async fn presence(State(node): State<Arc<Node>>, caller: Admitted, body: Body) -> Result<Response, ErrorResponse> {
    let user = caller.signed_in()?.user;
    let (post, mut charge) = input::read(body, caller.account(), |body| parse(body, user)).await?;
    charge.resize(post.size_bytes())?;
    node.presence.put(Post { _charge: Some(charge), ..post })?;
    Ok(response::json("{}"))
}

pub fn parse(body: &[u8], user: String) -> Result<Post, ApiError> {
    let PresenceRequest { seat: participant, previous, n, states } = fields::parse("the body", body)?;
    let states = states.checked("states")?.into_iter().map(checked).collect::<Result<_, _>>()?;
    let previous = previous.map(|previous| participant_id("previous", &previous)).transpose()?;
    Ok(Post { user, participant: participant_id("seat", &participant)?, previous, n, states, _charge: None })
}

fn participant_id(field: &str, text: &str) -> Result<ParticipantId, ApiError> {
    ParticipantId::parse(text)
        .ok_or_else(|| ErrorCode::BadRequest.because(format!("\"{field}\" is not a seat that a stream named")))
}

fn checked(PresenceState { query, id, state }: PresenceState<'_>) -> Result<PeerState, ApiError> {
    let size_bytes = state.get().len();
    if size_bytes > MAX_STATE_BYTES {
        return Err(
            ErrorCode::TooLarge.because(format!("a state has at most {MAX_STATE_BYTES} bytes, not {size_bytes}"))
        );
    }
    if !state.get().starts_with('{') {
        return Err(ErrorCode::BadRequest.because("a \"state\" must be a JSON object"));
    }
    // JSON allows a line break only between tokens, and there it would end the event.
    let json = state.get().replace(['\r', '\n'], "");
    Ok(PeerState { query, id: fields::checked_text("id", id, MAX_ID_BYTES)?, json })
}
