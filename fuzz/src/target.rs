//! What each parser gives the fuzzer.

pub struct Target {
    pub name: &'static str,
    /// Panics if something does not hold, and otherwise says whether the input was taken.
    pub check: fn(&[u8]) -> bool,
    /// Good inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}
