//! The queries that Postgres runs again: when it does, and who is sent which result.
//!
//! A `reader` is one such query of one stream. The [`registry`] tells each reader of the commits that concern it. The
//! [`queue`] starts a [`rerun`] when [`pacing`] allows. At the rerun's barrier each reader that may have the [`result`]
//! gets an `update`, which goes out once its stream has come that far.

pub mod pacing;
pub mod queue;
mod ranks;
mod reader;
pub mod registry;
pub mod rerun;
pub mod result;
mod update;
