//! `POST /v1/queries`, which changes the queries of an open stream.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;

use super::node::Node;
use super::response::ErrorResponse;
use super::{input, response};
use crate::engine::{Admitted, CheckedChange};

/// The answer says only that the change is taken. The rows, or a refusal, come on the stream.
pub async fn change(State(node): State<Arc<Node>>, caller: Admitted, body: Body) -> Result<Response, ErrorResponse> {
    let (checked, _) = input::read(body, caller.account(), CheckedChange::parse).await?;
    let (corrections, change) = (checked.corrections, checked.admit(&caller.permit)?);
    node.hub.engine().change_queries(change, &caller.identity.user)?;
    node.hub.metrics.count_corrections(&caller, corrections);
    Ok(response::json("{}"))
}
