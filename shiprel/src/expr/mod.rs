//! Expressions over values: what they are made of, and how they are evaluated and simplified.

pub mod eval;
mod expression;
mod filter;

pub use self::expression::*;
pub use self::filter::*;
