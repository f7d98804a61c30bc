//! The log's stored rows, for a node that has no replication slot yet.

use pgrx::{extension_sql_file, pg_extern};
use shiprel::format::{self, LOG_FORMAT};
use shiprel::log::fact::{Fact, Kept, Part, Seal};

use crate::log;
use crate::pg::memory::Appender;

extension_sql_file!("../../sql/polling.sql", name = "polling");

/// A row as it was inserted, but for values that have been erased since. Those are marked as not kept.
#[pg_extern(sql = false)]
fn unsealed(row: &[u8]) -> Vec<u8> {
    let mut unsealed = vec![LOG_FORMAT];
    for kept in log::open(row) {
        let Kept::Fact { fact, purged } = kept else { continue };
        let erased =
            (!purged.is_empty()).then(|| Seal { part: Part::Row(purged), keys: Vec::new(), bytes: Vec::new() });
        let fact = Fact::from_parts(fact, Vec::from_iter(erased));
        format::append(Appender(&mut unsealed), &fact);
    }
    unsealed
}
