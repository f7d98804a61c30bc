//! Names the rows of a result, so that only their differences need travel.

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};
use shiprel::Value;
use shiprel::value::json;

use crate::compile::query::refresh::plan::Plan;

/// A longer name is replaced by a hash, unless it is a table's key, by which the client finds its pending edits.
const MAX_BYTES: usize = 48;
const HASH_BYTES: usize = 12;

#[derive(Default)]
pub struct Ids(FxHashMap<String, usize>);

impl Ids {
    /// The `$id` of the next row.
    pub fn next(&mut self, plan: &Plan, row: &[Value]) -> String {
        let mut id = match &plan.run.key {
            Some(cells) => json::array_text(cells.iter().map(|cell| &row[*cell])),
            None => json::array_text(row),
        };
        if id.len() > MAX_BYTES && !plan.is_table {
            id = const_hex::encode(&Sha256::digest(id)[..HASH_BYTES]);
        }
        match *self.0.entry(id.clone()).and_modify(|repeats| *repeats += 1).or_default() {
            0 => id,
            repeats => format!("{id}#{repeats}"),
        }
    }
}
