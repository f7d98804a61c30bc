//! What the laws say that a client must show.

pub mod frame;
pub mod rows;
