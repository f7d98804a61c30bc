//! `ship.history` and its inverse.

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;

use crate::declare::arguments::{owned_function, owned_table, required};
use crate::declare::declaring::exclusively;
use crate::declare::review::scope::Review;
use crate::log;
use crate::pg::problem::or_raise;
use crate::pg::select::{change, holds, perform};

#[pg_extern(sql = false)]
fn history(table: Option<Oid>, allow: Option<&str>) {
    let table = or_raise(owned_table(required(table, "table")));
    let allow = allow.map(|name| or_raise(owned_function(Some(name))).oid.0);
    exclusively(|| {
        table.synced_columns()?;
        perform!("SELECT ship.start_history($1, $2)", table.oid.0, allow);
        Review::of(Vec::new()).with_table(table.oid.0).run()?;
        log::redeclared();
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn drop_history(table: Option<Oid>) {
    let table = or_raise(owned_table(required(table, "table")));
    exclusively(|| {
        if holds(change!("DELETE FROM ship.historied WHERE relation = $1 RETURNING to_json(true)", table.oid.0)) {
            Review::of(Vec::new()).with_table(table.oid.0).run()?;
            log::redeclared();
        } else {
            pgrx::notice!("table \"{}\" has no history, skipping", table.name);
        }
        Ok(())
    });
}
