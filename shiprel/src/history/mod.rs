//! The log read back: who changed which rows, in terms of the tables as they are today.

mod changeset;
mod image;
mod revision;

pub use self::changeset::*;
pub use self::image::*;
pub use self::revision::*;
