//! `POST /v1/fetch`: a read-only function, run once.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use shiprel::protocol::rpc::Call;

use super::answer;
use super::input::{self, PostedCall};
use crate::Node;
use crate::error::ApiError;
use crate::token::Admitted;

pub async fn fetch(State(node): State<Arc<Node>>, caller: Admitted, body: Body) -> Result<Response, ApiError> {
    let identity = caller.signed_in()?;
    let (call, charge) = input::read(body, caller.account(), parse).await?;
    let work = async move {
        let _caller = caller;
        node.fetches.run(identity, call, charge).await
    };
    Ok(answer::with_heartbeat(work).await)
}

pub fn parse(body: &[u8]) -> Result<Call, ApiError> {
    input::parse::<PostedCall>("the body", body)?.checked()
}
