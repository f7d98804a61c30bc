//! The cases on the example issue tracker.

pub mod counts;
pub mod large_tenant;
mod list;
pub mod pages;
mod tracker;
pub mod updates;
mod viewers;

pub use self::tracker::{Size, Tracker};
