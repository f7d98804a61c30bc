//! The hashes under which `ship.trail` lists rows of the log. They are stored.

use xxhash_rust::xxh64::{Xxh64, xxh64};

use super::fact::ShapeId;
use super::note::Person;
use crate::Value;
use crate::value::json;

/// It only says where to look: whoever follows a mark compares what they find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mark(pub i64);

/// A table's first shape, which names it through renames and restores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
pub struct TableId(pub i32);

/// One row of one table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId {
    pub table: TableId,
    /// As JSON.
    key: Vec<u8>,
}

impl RowId {
    pub fn new<'a>(table: TableId, key: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut json = Vec::with_capacity(40);
        for value in key {
            match value {
                // A key that is widened to bigint still names its row.
                Value::Int(value) => json::write_value(&mut json, &Value::BigInt((*value).into())),
                value => json::write_value(&mut json, value),
            }
            json.push(b',');
        }
        Self { table, key: json }
    }

    /// Where a row came to have this key.
    pub fn arrival(&self) -> Mark {
        self.mark(1)
    }

    /// Where the row with this key was updated or deleted.
    pub fn change(&self) -> Mark {
        self.mark(2)
    }

    /// Where the value of one of this row's properties was written.
    pub fn property(&self) -> Mark {
        self.mark(5)
    }

    fn mark(&self, kind: u64) -> Mark {
        Mark(xxh64(&self.key, kind << 32 | u64::from(self.table.0.cast_unsigned())).cast_signed())
    }
}

impl Mark {
    /// Where the turns of one write are. A person's marks lie together, which keeps their index pages in memory.
    pub fn of_write(person: &Person, id: &str) -> Self {
        let mut hasher = Xxh64::new(3);
        for part in [&person.role, "\0", person.user.as_deref().unwrap_or_default()] {
            hasher.update(part.as_bytes());
        }
        Self((hasher.digest() << 32 | xxh64(id.as_bytes(), 3) >> 32).cast_signed())
    }

    pub fn of_reset(shape: ShapeId) -> Self {
        Self(xxh64(&shape.0.to_le_bytes(), 4).cast_signed())
    }
}
