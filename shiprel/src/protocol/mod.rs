//! What the extension, the fanout and the client send each other.

pub mod digest;
pub mod messages;
pub mod rerun;
pub mod rpc;
