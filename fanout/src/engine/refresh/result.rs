//! What a rerun read, as it goes on the wire.

use std::collections::HashMap;
use std::sync::Arc;

use shiprel::Row;
use shiprel::access::Scope;
use shiprel::protocol::messages::ApiError;
use shiprel::value::json::write_array;

use crate::engine::limits::budget::{Account, Charge};

/// What a row takes beside its text.
const ROW_BYTES: usize = 96;

/// The rows of the query itself, or those of one include path.
pub struct Table {
    pub scope: Arc<Scope>,
    /// The rows lack their last column, which is `$rank`.
    pub is_ranked: bool,
    /// In the query's order.
    pub rows: Vec<Text>,
    places: HashMap<Arc<[u8]>, usize>,
    pub charge: Charge,
}

/// The JSON of a row, and of its key.
pub struct Text {
    pub key: Arc<[u8]>,
    pub row: Box<[u8]>,
}

impl Table {
    pub fn new(scope: Arc<Scope>, is_ranked: bool, cells: Vec<Row>, account: &Account) -> Result<Self, ApiError> {
        let (mut rows, mut places, mut charge) = (Vec::new(), HashMap::new(), account.overdraw(0));
        let (mut key, mut row) = (Vec::new(), Vec::new());
        for cells in cells {
            key.clear();
            row.clear();
            write_array(&mut key, scope.key.iter().filter_map(|&cell| cells.get(cell)));
            write_array(&mut row, &cells);
            if !places.contains_key(&key[..]) {
                charge.grow(ROW_BYTES + key.len() + row.len())?;
                let text = Text { key: key[..].into(), row: row[..].into() };
                places.insert(text.key.clone(), rows.len());
                rows.push(text);
            }
        }
        Ok(Self { scope, is_ranked, rows, places, charge })
    }

    /// Where each of these rows is in `other`.
    pub fn places_in(&self, other: &Self) -> Vec<Option<usize>> {
        // Most rows still follow the same row, which saves the hash.
        let mut next = 0;
        let place = |Text { key, .. }: &Text| {
            let is_next = other.rows.get(next).is_some_and(|text| text.key == *key);
            let place = if is_next { next } else { *other.places.get(key)? };
            next = place + 1;
            Some(place)
        };
        self.rows.iter().map(place).collect()
    }
}
