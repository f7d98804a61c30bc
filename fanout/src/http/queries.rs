//! The queries that a request names, and `POST /v1/queries`, which changes those of an open stream.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::digest::Digest;
use shiprel::rpc::{Questions, Subscription};

use super::input;
use crate::Node;
use crate::error::{ApiError, Code};
use crate::hub::{MAX_QUERIES, StreamName};
use crate::joins::{Basis, Held};
use crate::subscriber::Query;
use crate::token::Caller;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WantedQuery<'a> {
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    include: Option<String>,
    pub tag: Option<String>,
    hashes: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change<'a> {
    stream: String,
    first: u32,
    #[serde(borrow, default)]
    add: Vec<WantedQuery<'a>>,
    #[serde(default)]
    drop: Vec<usize>,
    #[serde(default)]
    corrections: u64,
}

/// The answer says only that the change is taken. The rows, or a refusal, come on the stream.
pub async fn change(State(node): State<Arc<Node>>, caller: Caller, body: Body) -> Result<Response, ApiError> {
    let body = input::read(body).await?;
    let Change { stream, first, add, mut drop, corrections } = input::parse("the body", &body)?;
    let name =
        StreamName::parse(&stream).ok_or_else(|| Code::BadRequest.because("\"stream\" is not a stream's name"))?;
    if add.iter().any(|query| query.tag.is_some()) {
        return Err(Code::BadRequest.because("a query that is added has no \"tag\"; send \"hashes\" alone"));
    }
    input::at_most(MAX_QUERIES, "queries to drop", drop.len())?;
    drop.sort_unstable();
    let first = first as usize;
    node.hub.change_queries(name, &caller.identity.user, first, checked(first, add)?, &drop)?;
    node.hub.metrics.count_corrections(&caller, corrections);
    Ok(super::json("{}".to_owned()))
}

/// Numbers them from `first`.
pub fn checked(first: usize, queries: Vec<WantedQuery<'_>>) -> Result<Vec<Held>, ApiError> {
    input::at_most(MAX_QUERIES, "queries", queries.len())?;
    let held = |(WantedQuery { name, args, include, tag, hashes }, number)| {
        let digest = hashes.map(|hashes| hashes.parse::<Digest>().map(Arc::new)).transpose();
        let digest = digest.map_err(|error| Code::BadRequest.because(error.to_string()))?;
        let include = include.map(|path| input::checked_name("include", path)).transpose()?;
        let query = Query::new(number, Subscription { call: input::call(name, args)?, include });
        let basis = tag.map_or(Basis::Nothing, |tag| Basis::Tag(Questions { tag, all: Vec::new() }));
        Ok(Held::new(Arc::new(query), basis, digest))
    };
    queries.into_iter().zip(first..).map(held).collect()
}
