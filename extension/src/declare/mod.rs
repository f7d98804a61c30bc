//! The SQL functions that declare things, and the review that keeps each declaration true.

pub mod arguments;
pub mod arming;
pub mod declaring;
mod depends;
mod functions;
pub mod manifest;
mod migrations;
mod mutations;
pub mod queries;
pub mod review;
mod tables;
mod vouches;
