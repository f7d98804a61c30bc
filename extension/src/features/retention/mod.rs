//! How long the log and the trash are kept, legal holds, and the pruning that enforces both.

pub mod declare;
pub mod steps;
mod sweep;
mod trash;

use crate::catalog::table::Table;
use crate::hooks::Feature;
use crate::pg::problem::Outcome;

pub struct Retention;

impl Feature for Retention {
    fn check_unsync(&self, table: &Table) -> Outcome<()> {
        declare::check_unsyncable(table)
    }
}
