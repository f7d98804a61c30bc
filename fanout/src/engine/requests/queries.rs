//! The queries that a request names, and a change to those of an open stream.

use std::collections::BTreeSet;
use std::sync::Arc;

use shiprel::protocol::digest::Digest;
use shiprel::protocol::messages::{ApiError, ErrorCode, List, MAX_QUERIES, QueriesRequest, QueryRequest};
use shiprel::protocol::rpc::{Questions, Subscription};

use super::fields;
use crate::engine::limits::quota::Permit;
use crate::engine::output::subscriber::Query;
use crate::engine::resync::held::{Basis, Held};
use crate::engine::stream_id::StreamName;

pub struct QueryChange {
    pub name: StreamName,
    /// The number of the first that is added.
    pub first: usize,
    pub added: Vec<Held>,
    pub dropped: BTreeSet<usize>,
}

/// A checked `POST /v1/queries`.
pub struct CheckedChange {
    name: StreamName,
    first: usize,
    add: Vec<CheckedQuery>,
    drop: BTreeSet<usize>,
    pub corrections: u64,
}

impl CheckedChange {
    pub fn parse(body: &[u8]) -> Result<Self, ApiError> {
        let QueriesRequest { stream, first, add, drop, corrections } = fields::parse("the body", body)?;
        let name = StreamName::parse(&stream)
            .ok_or_else(|| ErrorCode::BadRequest.because("\"stream\" is not a stream's name"))?;
        let (add, drop) = (checked_queries(add)?, BTreeSet::from_iter(drop.checked("queries to drop")?));
        if add.iter().any(|query| query.tag.is_some()) {
            return Err(ErrorCode::BadRequest.because("a query that is added has no \"tag\"; send \"hashes\" alone"));
        }
        if add.iter().any(|query| query.replaces >= Some(first as usize)) {
            return Err(ErrorCode::BadRequest.because("\"replaces\" is not the number of an earlier query"));
        }
        Ok(Self { name, first: first as usize, add, drop, corrections })
    }

    /// Counts the added queries against the quota.
    pub fn admit(self, permit: &Permit) -> Result<QueryChange, ApiError> {
        let Self { name, first, add, drop, .. } = self;
        Ok(QueryChange { name, first, added: admit_queries(first, add, permit)?, dropped: drop })
    }
}

pub struct CheckedQuery {
    subscription: Subscription,
    pub tag: Option<String>,
    digest: Option<Digest>,
    pub replaces: Option<usize>,
}

pub fn checked_queries(queries: List<QueryRequest<'_>, MAX_QUERIES>) -> Result<Vec<CheckedQuery>, ApiError> {
    let check = |QueryRequest { name, args, include, tag, hashes, replaces }| {
        let digest = hashes.map(|hashes| hashes.parse::<Digest>()).transpose();
        let digest = digest.map_err(|error| ErrorCode::BadRequest.because(error.to_string()))?;
        let include = include.map(|path| fields::checked_name("include", path)).transpose()?;
        Ok(CheckedQuery {
            subscription: Subscription { call: fields::call(name, args)?, include },
            tag,
            digest,
            replaces,
        })
    };
    queries.checked("queries")?.into_iter().map(check).collect()
}

/// Numbers them from `first`, and counts them against the quota.
pub fn admit_queries(first: usize, queries: Vec<CheckedQuery>, permit: &Permit) -> Result<Vec<Held>, ApiError> {
    let held = |(CheckedQuery { subscription, tag, digest, replaces }, number)| {
        let held_bytes = tag.as_ref().map_or(0, String::len) + digest.as_ref().map_or(0, Digest::size_bytes);
        let query = Query::new(number, subscription, held_bytes, permit)?;
        let basis = tag.map_or(Basis::Nothing, |tag| Basis::Tag(Questions { tag, all: Vec::new() }));
        Ok(Held { replaces, ..Held::new(Arc::new(query), basis, digest.map(Arc::new)) })
    };
    queries.into_iter().zip(first..).map(held).collect()
}
