//! The log read back: who changed which rows, in terms of the tables as they are today.

mod image;
mod passage;
mod revision;

pub use self::image::*;
pub use self::passage::*;
pub use self::revision::*;
