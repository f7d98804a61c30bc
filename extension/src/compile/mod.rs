//! Reads declarations and Postgres's analysed trees, and produces plans.

use pgrx::pg_sys::Oid;

use crate::plan::{LiveQuery, Mutation, Shape};

/// What is captured from this table or partition, if anything.
pub fn shape(_relation: Oid) -> Option<Shape> {
    unimplemented!()
}

/// Raises an error if there is no such live query, or `role` cannot safely run it.
pub fn live_query(_name: &str, _role: Oid) -> LiveQuery {
    unimplemented!()
}

/// Raises an error if there is no such mutation, or its declared kind is no longer true.
pub fn mutation(_name: &str) -> Mutation {
    unimplemented!()
}
