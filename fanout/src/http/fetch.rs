//! `POST /v1/fetch`: a read-only function, run once.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use shiprel::protocol::messages::{ApiError, FetchRequest};
use shiprel::protocol::rpc::Call;

use super::node::Node;
use super::response::ErrorResponse;
use super::{input, response};
use crate::engine::{Admitted, fields};

pub async fn fetch(State(node): State<Arc<Node>>, caller: Admitted, body: Body) -> Result<Response, ErrorResponse> {
    let identity = caller.signed_in()?;
    let (call, charge) = input::read(body, caller.account(), parse).await?;
    let work = async move {
        let _caller = caller;
        node.fetches.run(identity, call, charge).await
    };
    Ok(response::with_heartbeat(work).await)
}

pub fn parse(body: &[u8]) -> Result<Call, ApiError> {
    let FetchRequest { name, args } = fields::parse("the body", body)?;
    fields::call(name, args)
}
