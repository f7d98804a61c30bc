//! Finds the scopes and the dependencies that a commit affects.

pub mod deltas;
pub mod index;
pub mod routes;
pub mod slot;
pub mod views;
