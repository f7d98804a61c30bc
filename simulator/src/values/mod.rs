//! Values and times, as Postgres and an app each have them.

pub mod cast;
pub mod clock;
pub mod parse;
pub mod spelling;
