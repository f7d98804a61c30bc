//! What must hold of our parsers on any input. libFuzzer and the seeded test run the same targets.

mod cursors;
mod facts;
mod node_text;
mod requests;
mod text_ops;

pub struct Target {
    pub name: &'static str,
    /// Panics if something does not hold, and otherwise says whether the input was taken.
    pub check: fn(&[u8]) -> bool,
    /// Good inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 5] =
    [requests::TARGET, cursors::TARGET, facts::TARGET, text_ops::TARGET, node_text::TARGET];

fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}
