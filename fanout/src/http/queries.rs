//! The queries that a request names, and `POST /v1/queries`, which changes those of an open stream.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::protocol::digest::Digest;
use shiprel::protocol::rpc::{Questions, Subscription};

use super::input::{self, List};
use crate::Node;
use crate::error::{ApiError, Code};
use crate::hub::{MAX_QUERIES, StreamName};
use crate::joins::{Basis, Held};
use crate::quota::Permit;
use crate::subscriber::Query;
use crate::token::Admitted;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WantedQuery<'a> {
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    include: Option<String>,
    tag: Option<String>,
    hashes: Option<String>,
}

pub type WantedQueries<'a> = List<WantedQuery<'a>, MAX_QUERIES>;

pub struct CheckedQuery {
    subscription: Subscription,
    pub tag: Option<String>,
    digest: Option<Digest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WantedChange<'a> {
    stream: String,
    first: u32,
    #[serde(borrow, default)]
    add: WantedQueries<'a>,
    #[serde(default)]
    drop: List<usize, MAX_QUERIES>,
    #[serde(default)]
    corrections: u64,
}

pub struct Change {
    name: StreamName,
    first: usize,
    add: Vec<CheckedQuery>,
    /// In order.
    drop: Vec<usize>,
    corrections: u64,
}

/// The answer says only that the change is taken. The rows, or a refusal, come on the stream.
pub async fn change(State(node): State<Arc<Node>>, caller: Admitted, body: Body) -> Result<Response, ApiError> {
    let (Change { name, first, add, drop, corrections }, _) = input::read(body, caller.account(), parse).await?;
    node.hub.change_queries(name, &caller.identity.user, first, held(first, add, &caller.permit)?, &drop)?;
    node.hub.metrics.count_corrections(&caller, corrections);
    Ok(super::json("{}"))
}

pub fn parse(body: &[u8]) -> Result<Change, ApiError> {
    let WantedChange { stream, first, add, drop, corrections } = input::parse("the body", body)?;
    let name =
        StreamName::parse(&stream).ok_or_else(|| Code::BadRequest.because("\"stream\" is not a stream's name"))?;
    let (add, mut drop) = (checked(add)?, drop.checked("queries to drop")?);
    if add.iter().any(|query| query.tag.is_some()) {
        return Err(Code::BadRequest.because("a query that is added has no \"tag\"; send \"hashes\" alone"));
    }
    drop.sort_unstable();
    Ok(Change { name, first: first as usize, add, drop, corrections })
}

pub fn checked(queries: WantedQueries<'_>) -> Result<Vec<CheckedQuery>, ApiError> {
    let check = |WantedQuery { name, args, include, tag, hashes }| {
        let digest = hashes.map(|hashes| hashes.parse::<Digest>()).transpose();
        let digest = digest.map_err(|error| Code::BadRequest.because(error.to_string()))?;
        let include = include.map(|path| input::checked_name("include", path)).transpose()?;
        Ok(CheckedQuery { subscription: Subscription { call: input::call(name, args)?, include }, tag, digest })
    };
    queries.checked("queries")?.into_iter().map(check).collect()
}

/// Numbers them from `first`, and counts them against the quota.
pub fn held(first: usize, queries: Vec<CheckedQuery>, permit: &Permit) -> Result<Vec<Held>, ApiError> {
    let held = |(CheckedQuery { subscription, tag, digest }, number)| {
        let held_bytes = tag.as_ref().map_or(0, String::len) + digest.as_ref().map_or(0, Digest::size_bytes);
        let query = Query::new(number, subscription, held_bytes, permit)?;
        let basis = tag.map_or(Basis::Nothing, |tag| Basis::Tag(Questions { tag, all: Vec::new() }));
        Ok(Held::new(Arc::new(query), basis, digest.map(Arc::new)))
    };
    queries.into_iter().zip(first..).map(held).collect()
}
