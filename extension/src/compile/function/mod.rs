//! What every declared function has: parameters, and a body or a way to call it.

pub mod call;
pub mod parameter;
pub mod signature;
