//! `ship.collab` and its inverse.

use pgrx::pg_extern;
use pgrx::pg_sys::{self, Oid};
use pgrx::spi::quote_identifier;

use super::document::MAX_LENGTH;
use super::store::DocumentStore;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::catalog::pattern::{Kind, Pattern};
use crate::catalog::table::Table;
use crate::declare::arguments::{named, synced_table};
use crate::features::erasure::declare::{declare_pii, undeclare_pii};
use crate::features::patterns::parts::table_beside;
use crate::features::patterns::script::{beside, fill, run};
use crate::features::patterns::{check_name, forget, record};
use crate::features::retention::declare::unheld_table;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, or_raise, unsupported};
use crate::pg::select::{holds, perform, select};
use crate::pg::session::as_owner;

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
    let store = DocumentStore::named(&pattern.name);
    store.settle_all();
    or_raise(forget(&pattern));
    let cursor = beside(&table, &pattern.bag(&table).part("cursor"));
    run(&format!("DROP TABLE {}, {}; DROP TYPE IF EXISTS {cursor}", store.edits.sql, store.lags.sql));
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
    run(&fill(include_str!("tables.sql"), &value));
    pattern
        .text_tables
        .extend(["edits", "lags"].iter().filter_map(|part| table_beside(table, &names.part(part))).map(Id));
    record(&pattern);
    follow_pii(table, column);
    let store = DocumentStore::named(&pattern.name);
    if store.has_long_text() {
        unsupported!("a row has over {MAX_LENGTH} characters in it");
    }
    store.fill();
    Ok(())
}

/// The edits of a document are PII if its column is, and have its row as their subject.
pub fn follow_pii(table: &Table, column: &str) {
    let Some(pattern) = Pattern::of_text(table.oid.0, column) else { return };
    let (relation, edits) = (table.oid.0, pattern.text_tables[0].0);
    if holds(select!(
        "SELECT to_json(true) FROM ship.subjects WHERE relation = $1 AND $2 = ANY (columns)",
        relation,
        column
    )) {
        declare_pii(&Catalog::default().table(edits), "op", "row_id");
    } else {
        undeclare_pii(edits, "op");
    }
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
        (Catalog::default().function(old.function.0), Catalog::default().table(pattern.text_tables[0].0));
    as_owner(|| {
        lock(&table);
        run(&format!("ALTER FUNCTION {} RENAME TO {}", function.sql, quote_identifier(names.part("edits_from"))));
        run(&format!(
            "COMMENT ON TABLE {} IS 'Made by ship.collab: the edits of each document, in format 2'",
            edits.sql
        ));
    });
    perform!("SELECT to_json(ship.follow_function('live', $1))", old.function.0);
    DocumentStore::named(&pattern.name).scrub_all();
    Ok(())
}

/// Keeps out writers, and those who type.
fn lock(table: &Table) {
    run(&format!("LOCK TABLE {} IN EXCLUSIVE MODE", table.sql));
}

/// Typing reaches the column later, when nobody could be told of a refusal. So no constraint may read it.
pub fn check_text(table: &Table, column: &str) -> Outcome<()> {
    let attribute = table.attribute(column)?;
    if attribute.type_oid.0 != pg_sys::TEXTOID || attribute.is_generated {
        unsupported!("column \"{column}\" is generated, or is not of type text");
    }
    if table.key.len() != 1 {
        unsupported!("its table's primary key has several columns"; "Use a uuid.");
    }
    let constraints: Vec<String> = select!(
        "SELECT to_json(conname) FROM pg_constraint WHERE conrelid = $1 AND $2 = ANY (conkey) AND contype <> 'n'
         UNION ALL SELECT to_json(indexrelid::regclass::text) FROM pg_index
         WHERE indrelid = $1 AND indisunique AND $2 = ANY (indkey)",
        table.oid.0,
        attribute.number
    );
    if let Some(name) = constraints.first() {
        unsupported!("\"{name}\" could refuse what is typed into column \"{column}\""; "Drop it.");
    }
    Ok(())
}
