//! What reads and writes share: who a call runs as, its arguments and its result.

pub mod arguments;
pub mod identity;
mod pre_request;
pub mod result;
