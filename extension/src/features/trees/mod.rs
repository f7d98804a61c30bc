//! Tables that stay trees, with no cycle and no parent in another scope.

mod columns;
mod declare;
mod rows;
mod trigger;
mod walk;

use pgrx::pg_sys::Oid;

use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::hooks::Feature;
use crate::pg::problem::Outcome;
use crate::pg::select::perform;

pub struct Trees;

impl Feature for Trees {
    fn check_table(&self, catalog: &Catalog, table: &Table) -> Outcome<()> {
        columns::check(catalog, table).map(drop)
    }

    fn settle_table(&self, _catalog: &Catalog, relation: Oid, is_synced: bool) -> Outcome<()> {
        if !is_synced {
            perform!("DELETE FROM ship.hierarchies WHERE relation = $1", relation);
        }
        perform!("SELECT ship.settle_tree($1)", relation);
        Ok(())
    }
}
