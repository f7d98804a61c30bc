//! `ship.collab` and its inverse.

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;
use pgrx::spi::quote_identifier;

use super::patterns::{beside, check_name, fill, forget, record, run};
use super::pii::{self, named};
use super::retention::{synced_table, unheld_table};
use crate::compile::catalog::{Catalog, Table};
use crate::compile::patterns::{Kind, Pattern, check_text, table_beside};
use crate::compile::problem::{Outcome, Problem, or_raise, unsupported};
use crate::compile::select::{Id, perform, select};
use crate::compile::signature::{Declaration, Purpose};
use crate::pg::session::as_owner;
use crate::text::{MAX_LENGTH, Sidecar};

#[pg_extern(sql = false)]
fn collab(table: Option<Oid>, column: Option<&str>, name: Option<&str>) {
    let table = or_raise(synced_table(table));
    let column = named(&table, column, "column");
    let what = format!("column \"{column}\" of table \"{}\" cannot be collaborative", table.name);
    or_raise(declare(&table, &column, name).map_err(|problem: Problem| problem.within(what)));
}

#[pg_extern(sql = false)]
fn drop_collab(table: Option<Oid>, column: Option<&str>) {
    let table = or_raise(unheld_table(table));
    let column = named(&table, column, "column");
    let Some(pattern) = Pattern::of_text(table.oid.0, &column) else {
        return pgrx::notice!("column \"{column}\" of table \"{}\" is not collaborative, skipping", table.name);
    };
    lock(&table);
    let sidecar = Sidecar::named(&pattern.name);
    sidecar.settle_all();
    or_raise(forget(&pattern));
    let cursor = beside(&table, &pattern.bag(&table).part("cursor"));
    run(&format!("DROP TABLE {}, {}; DROP TYPE IF EXISTS {cursor}", sidecar.edits.sql, sidecar.lags.sql));
}

fn declare(table: &Table, column: &str, name: Option<&str>) -> Outcome<()> {
    if let Some(earlier) = Pattern::of_text(table.oid.0, column) {
        if name.is_some_and(|name| name != earlier.name) {
            unsupported!("it is already, under the name \"{}\"", earlier.name; format!("First run {}.", earlier.inverse(table)));
        }
        return Ok(());
    }
    let name = name.map_or_else(|| format!("{}_{column}", table.name), str::to_owned);
    check_name(&name)?;
    check_text(table, column)?;
    if Pattern::named(Kind::Collab, &name).is_some() {
        unsupported!("another column has the name \"{name}\""; "Give ship.collab a name.");
    }
    lock(table);
    let mut pattern = Pattern { given: vec![column.to_owned()], ..Pattern::new(Kind::Collab, name, table.oid) };
    let (key, names) = (table.named(&table.key[0]), pattern.bag(table));
    let mut found: Vec<(String, String, bool)> = select!(
        "SELECT json_build_array(format_type(atttypid, atttypmod), relowner::regrole::text,
           EXISTS (SELECT FROM ship.shorthands WHERE relation = $1))
         FROM pg_attribute JOIN pg_class ON oid = attrelid WHERE attrelid = $1 AND attnum = $2",
        table.oid.0,
        key.number
    );
    let (key_type, owner, has_shorthand) = found.remove(0);
    let edits = beside(table, &names.part("edits"));
    let policy = format!(
        "CREATE POLICY ship_text ON {edits} FOR SELECT USING (
           EXISTS (SELECT holder.{} FROM {} holder WHERE holder.{} = {edits}.row_id))",
        table.named(column).sql,
        table.sql,
        key.sql
    );
    let value = |word: &str| match word {
        "table" => table.sql.clone(),
        "key" => key.sql.clone(),
        "key_type" => key_type.clone(),
        "owner" => owner.clone(),
        "policy" => if has_shorthand { "" } else { &policy }.to_owned(),
        "via" => if has_shorthand { "'row_id'" } else { "NULL" }.to_owned(),
        part => beside(table, &names.part(part)),
    };
    run(&fill(include_str!("collab.sql"), &value));
    pattern.sidecars.extend(["edits", "lags"].iter().filter_map(|part| table_beside(table, &names.part(part))).map(Id));
    record(&pattern);
    pii::follow_text(table, column);
    let sidecar = Sidecar::named(&pattern.name);
    if sidecar.has_long_text() {
        unsupported!("a row has over {MAX_LENGTH} characters in it");
    }
    sidecar.fill();
    Ok(())
}

/// Converts edits in format 1. Its query of folded edits gets another name, since a client for that format would take
/// their blanks for text. So the name also tells the format.
pub fn convert(pattern: &Pattern) -> Outcome<()> {
    let table = Catalog::default().table(pattern.relation.0);
    let names = pattern.bag(&table);
    let has_format_2 = Declaration::find(Purpose::Live, &names.part("edits_from")).is_ok();
    let Some(old) = Declaration::find(Purpose::Live, &names.part("edits_since")).ok().filter(|_| !has_format_2) else {
        return Ok(());
    };
    let (function, edits) =
        (Catalog::default().function(old.function.0), Catalog::default().table(pattern.sidecars[0].0));
    as_owner(|| {
        lock(&table);
        run(&format!("ALTER FUNCTION {} RENAME TO {}", function.sql, quote_identifier(names.part("edits_from"))));
        run(&format!(
            "COMMENT ON TABLE {} IS 'Made by ship.collab: the edits of each document, in format 2'",
            edits.sql
        ));
    });
    perform!("SELECT to_json(ship.follow_function('live', $1))", old.function.0);
    Sidecar::named(&pattern.name).scrub_all();
    Ok(())
}

/// Keeps out writers and typists.
fn lock(table: &Table) {
    run(&format!("LOCK TABLE {} IN EXCLUSIVE MODE", table.sql));
}
