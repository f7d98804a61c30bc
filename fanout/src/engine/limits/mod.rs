//! Who is asking, and how much of the node they may use.

pub mod budget;
pub mod caller;
pub mod quota;
