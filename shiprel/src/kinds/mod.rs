//! The kind rules: whether any invariant can refuse a mutation, on any base and in any order.

mod bounds;
mod change;
mod constraints;
pub mod invariant;
mod judge;
mod keys;
mod proof;
mod trees;
mod values;

pub use self::proof::*;
