//! The open streams, and what each input of the engine does to them.

pub mod admit;
pub mod deliver;
mod expiry;
pub mod queries;
pub mod registry;
pub mod review;
pub mod upkeep;
mod views;
