//! `ship.fork`: copies a row with everything under it, as the caller.
//!
//! The source is read in the caller's one snapshot, so the copy is of a state that existed. Cells travel as text.

mod cells;
mod gather;
mod remap;
mod store;

use pgrx::pg_sys::{self, Oid};
use pgrx::{IntoDatum, PgSqlErrorCode, pg_getarg};
use shiprel::Value;

use super::plan::{self, Column, Step};
use crate::catalog::Catalog;
use crate::declare::declaring::ensure_armed;
use crate::pg::entry::entry;
use crate::pg::problem::{Outcome, Problem, or_raise, unsupported};
use crate::pg::session::{current_role, with_settings};
use crate::pg::statement::{Statement, arguments};

const MAX_SET_BYTES: usize = 8 << 20;

entry!("ship_fork_row", fork_row);

unsafe fn fork_row(fcinfo: pg_sys::FunctionCallInfo) -> Option<pg_sys::Datum> {
    // SAFETY: the arguments have the declared types, and none is null.
    let (table, key, set, leave_out): (Oid, &str, &str, Vec<Option<Oid>>) =
        unsafe { (pg_getarg(fcinfo, 0)?, pg_getarg(fcinfo, 1)?, pg_getarg(fcinfo, 2)?, pg_getarg(fcinfo, 3)?) };
    ensure_armed();
    or_raise(copy(table, key, set, &Vec::from_iter(leave_out.into_iter().flatten()))).into_datum()
}

fn copy(table: Oid, key: &str, set: &str, left_out: &[Oid]) -> Outcome<Option<String>> {
    if set.len() > MAX_SET_BYTES {
        let message = format!("argument \"set\" is over the limit of {} MB", MAX_SET_BYTES >> 20);
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message));
    }
    let catalog = Catalog::locking();
    let names =
        serde_json::from_str::<std::collections::BTreeMap<String, serde::de::IgnoredAny>>(set).map_err(|_| {
            Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, "argument \"set\" must be a JSON object")
                .hint("Write it as set => '{\"column\": \"value\"}'.")
        })?;
    let names: Vec<_> = names.into_keys().collect();
    let steps = plan::plan(&catalog, table, current_role(), &names, left_out)?;
    let root = &steps[0];
    let [key_column] = &root.table.key[..] else {
        unsupported!("table \"{}\" has a key of several columns", root.table.name; "Fork the row that it is under.");
    };
    // These settings spell each value so that it reads back the same.
    let (given, copies) = with_settings(&[(c"DateStyle", c"ISO"), (c"extra_float_digits", c"3")], || {
        let given = given_values(root, &names, set);
        let copies = remap::copies(&steps, &gather::originals(&steps, key)?, &given)?;
        Ok((given, copies))
    })?;
    store::check_targets(&catalog, root, &copies[0][0], &given);
    store::insert(&steps, &copies);
    Ok(copies[0][0][root.place(key_column)].clone())
}

/// Each value of `set`, with the place of its column.
fn given_values(root: &Step, names: &[String], set: &str) -> Vec<(usize, Option<String>)> {
    let value = |name: &String| {
        let (place, column) = (root.place(name), &root.table.named(name).sql);
        let Column { limited_type_sql, .. } = &root.columns[place];
        let sql = format!(
            "SELECT {column}::pg_catalog.text FROM pg_catalog.jsonb_to_record($1::pg_catalog.jsonb) given ({column} {limited_type_sql})"
        );
        let mut row = Statement::new(&sql, vec![pg_sys::TEXTOID]).read(arguments![set]).concat();
        (place, row.pop().and_then(Value::into_text))
    };
    names.iter().map(value).collect()
}
