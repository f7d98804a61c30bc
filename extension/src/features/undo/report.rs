//! What an undo or a redo did, and what it left alone.

use std::ops::AddAssign;

use serde::Serialize;
use serde_json::{Map, json};
use shiprel::history::{Columns, Image};
use shiprel::value::json;

/// A client hears of no more than this many things that were left alone.
const MAX_SKIPPED: usize = 100;

/// A report is stored and logged, so a longer key is left out of it.
const MAX_KEY_BYTES: usize = 1024;

#[derive(Default)]
pub struct Report {
    /// How many rows were written.
    pub applied: usize,
    skipped: Vec<Skipped>,
    has_missing: bool,
}

#[derive(PartialEq, Serialize)]
#[serde(tag = "reason", rename_all = "lowercase")]
enum Skipped {
    /// Someone else has set these fields since. With none, the whole row stays for their sake.
    Changed { table: String, key: Option<Map<String, serde_json::Value>>, fields: Columns },
    /// A row is gone or hidden, so its key is not told.
    Missing { table: String },
    /// The log has no such write that is due for this turn.
    Unknown { write: String },
}

impl Report {
    pub fn applied(applied: usize) -> Self {
        Self { applied, ..Self::default() }
    }

    /// The user must be able to read `row` now.
    pub fn changed(&mut self, table: &str, row: &Image, fields: Columns) {
        let columns = &row.table().key;
        let is_short = row.values(columns).map(shiprel::Value::size_bytes).sum::<usize>() <= MAX_KEY_BYTES;
        let key = is_short.then(|| columns.iter().cloned().zip(row.values(columns).map(json::json)).collect());
        self.skip(Skipped::Changed { table: table.to_owned(), key, fields });
    }

    pub fn missing(&mut self, table: &str) {
        self.has_missing = true;
        self.skip(Skipped::Missing { table: table.to_owned() });
    }

    pub fn unknown(&mut self, write: &str) {
        self.skip(Skipped::Unknown { write: write.to_owned() });
    }

    /// Whether nothing was written, and a row was missing.
    pub fn is_out_of_reach(&self) -> bool {
        self.applied == 0 && self.has_missing
    }

    /// For a client: one row, of the count and the list. There is none if nothing was left alone.
    pub fn rows(&self) -> Option<String> {
        (!self.skipped.is_empty()).then(|| json!([[self.applied, self.skipped]]).to_string())
    }

    fn skip(&mut self, skipped: Skipped) {
        if self.skipped.len() < MAX_SKIPPED && !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }
}

impl AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.applied += other.applied;
        self.has_missing |= other.has_missing;
        other.skipped.into_iter().for_each(|skipped| self.skip(skipped));
    }
}
