//! `ship.history` and its inverse.

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;

use super::functions::owned_function;
use super::review::Review;
use super::tables::owned_table;
use super::{exclusively, required};
use crate::cache;
use crate::compile::problem::or_raise;
use crate::compile::select::{change, holds, perform};

#[pg_extern(sql = false)]
fn history(table: Option<Oid>, allow: Option<&str>) {
    let table = or_raise(owned_table(required(table, "table")));
    let allow = allow.map(|name| or_raise(owned_function(Some(name))).oid.0);
    exclusively(|| {
        table.synced_columns()?;
        perform!("SELECT ship.start_history($1, $2)", table.oid.0, allow);
        Review::of(Vec::new()).with_table(table.oid.0).run()?;
        cache::redeclared();
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn drop_history(table: Option<Oid>) {
    let table = or_raise(owned_table(required(table, "table")));
    exclusively(|| {
        if holds(change!("DELETE FROM ship.historied WHERE relation = $1 RETURNING to_json(true)", table.oid.0)) {
            Review::of(Vec::new()).with_table(table.oid.0).run()?;
            cache::redeclared();
        } else {
            pgrx::notice!("table \"{}\" has no history, skipping", table.name);
        }
        Ok(())
    });
}
