//! `ship.tree` and its inverse.

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;

use super::trigger::verify;
use crate::declare::arguments::{owned_table, required};
use crate::declare::declaring::exclusively;
use crate::declare::review::scope::Review;
use crate::log;
use crate::pg::problem::or_raise;
use crate::pg::select::{change, holds, perform};

#[pg_extern(sql = false)]
fn tree(table: Option<Oid>, parent: Option<&str>, sort: Option<&str>, scope: Option<&str>) {
    let table = or_raise(owned_table(required(table, "table")));
    let (relation, parent) = (table.oid.0, required(parent, "parent"));
    or_raise(table.synced_columns());
    exclusively(|| {
        perform!(
            "INSERT INTO ship.hierarchies VALUES ($1, ship.column_named($1, $2),
               CASE WHEN $3 IS NOT NULL THEN ship.column_named($1, $3) END,
               CASE WHEN $4 IS NOT NULL THEN ship.column_named($1, $4) END)
             ON CONFLICT (relation) DO UPDATE SET (parent, sort, scope) = (excluded.parent, excluded.sort, excluded.scope)",
            relation,
            parent,
            sort,
            scope
        );
        Review::of(vec![relation]).run()?;
        log::redeclared();
        verify(relation)
    });
}

#[pg_extern(sql = false)]
fn drop_tree(table: Option<Oid>) {
    let table = or_raise(owned_table(required(table, "table")));
    exclusively(|| {
        if holds(change!("DELETE FROM ship.hierarchies WHERE relation = $1 RETURNING to_json(true)", table.oid.0)) {
            Review::of(vec![table.oid.0]).run()?;
            log::redeclared();
        } else {
            pgrx::notice!("table \"{}\" is not a tree, skipping", table.name);
        }
        Ok(())
    });
}
