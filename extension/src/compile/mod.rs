//! Reads declarations and Postgres's analysed trees, and produces plans.
//!
//! Nothing here writes, and nothing compiled is stored: a plan always comes from the live catalog.

pub mod access;
pub mod ast;
#[cfg(any(test, feature = "pg_test"))]
mod cases;
mod expr;
pub mod function;
pub mod mutation;
pub mod query;
pub mod table;
