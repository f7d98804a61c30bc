//! `ship.collab` and its inverse.

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;

use super::patterns::{beside, check_name, fill, forget, record, run};
use super::pii::{self, named};
use super::retention::{synced_table, unheld_table};
use crate::compile::catalog::Table;
use crate::compile::patterns::{Kind, Pattern, check_text, table_beside};
use crate::compile::problem::{Outcome, Problem, or_raise, unsupported};
use crate::compile::select::{Id, select};
use crate::text::Sidecar;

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
            unsupported!("it is already, under the name \"{}\"", earlier.name; "Run ship.drop_collab first.");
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
    // The table's own policies may be for any role. Postgres checks them, and the privileges, in the subquery.
    let policy = format!(
        "CREATE POLICY ship_text ON {edits} FOR SELECT USING (
           EXISTS (SELECT holder.{} FROM {} holder WHERE holder.{} = {edits}.row_id));
         GRANT SELECT ON {edits} TO PUBLIC",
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
    run(&format!("REVOKE INSERT, UPDATE, DELETE ON {edits} FROM ship_user"));
    pii::follow_text(table, column);
    Sidecar::named(&pattern.name).fill();
    Ok(())
}

/// Keeps out writers and typists.
fn lock(table: &Table) {
    run(&format!("LOCK TABLE {} IN EXCLUSIVE MODE", table.sql));
}
