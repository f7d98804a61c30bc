//! Applying mutations: for the fanout in `group`, and for SQL in `mutate`.

pub mod counter;
pub mod evolve;
mod group;
mod mutate;
mod patch;
pub mod plans;
pub mod prepared;
pub mod session;
