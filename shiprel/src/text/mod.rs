//! Operational transformation of text with marks. `client/runtime/features/text/op.ts` answers the same vectors.
//!
//! Lengths count code points, so no op can split a character. A document is the op that inserts it.

mod algebra;
mod json;
mod op;
mod scrub;
mod shares;
mod typing;

pub use self::algebra::Order;
pub use self::op::*;
pub use self::shares::Shares;
pub use self::typing::Typing;
