//! What must hold of our parsers on any input. libFuzzer and the seeded test run the same targets.

mod cursors;
mod facts;
mod node_text;
mod requests;
mod target;
mod text_ops;

pub use crate::target::Target;

pub const TARGETS: [Target; 5] =
    [requests::TARGET, cursors::TARGET, facts::TARGET, text_ops::TARGET, node_text::TARGET];
