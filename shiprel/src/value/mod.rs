//! Values, their types and their JSON.

mod cell;
pub mod json;
mod types;

pub use self::cell::*;
pub use self::types::*;
