//! `ship.retention`, `ship.legal_hold`, their inverses, and `ship.import`.

use std::rc::Rc;

use pgrx::datum::Interval;
use pgrx::pg_sys::Oid;
use pgrx::{PgSqlErrorCode, pg_extern};
use shiprel::log::fact::Fact;

use super::steps::lock;
use crate::capture::actions::Action;
use crate::catalog::shape::Shape;
use crate::catalog::table::Table;
use crate::declare::arguments::{check_owner, required, synced, synced_table};
use crate::log;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::select::{change, holds, perform, select};

#[pg_extern(sql = false)]
fn retention(hot: Option<Interval>, trash: Option<Interval>, table: Option<Oid>) {
    or_raise(check_scope(table));
    for (name, window) in [("hot", hot), ("trash", trash)] {
        or_raise(check_window(name, window, table));
    }
    rules_change();
    perform!(
        "INSERT INTO ship.windows VALUES ($1, $2, $3) ON CONFLICT (relation) DO UPDATE SET (hot, trash) = ($2, $3)",
        table,
        hot,
        trash
    );
    if trash.is_some() && holds(select!("SELECT to_json(trash IS NULL) FROM ship.kept WHERE relation = $1", table)) {
        invalid("the table has no soft_delete column that tells when a row was trashed")
            .hint("Give ship.sync a soft_delete column of type timestamptz.")
            .raise();
    }
}

#[pg_extern(sql = false)]
fn drop_retention(table: Option<Oid>) {
    or_raise(check_scope(table));
    rules_change();
    if !holds(change!("DELETE FROM ship.windows WHERE relation IS NOT DISTINCT FROM $1 RETURNING to_json(true)", table))
    {
        pgrx::notice!("no such retention is declared, skipping");
    }
}

#[pg_extern(sql = false)]
fn legal_hold(name: Option<&str>, tables: Option<Vec<Option<Oid>>>) {
    or_raise(check_scope(None));
    let relations = tables.map_or(vec![None], |tables| {
        tables.into_iter().map(|table| Some(or_raise(synced(required(table, "tables"))))).collect()
    });
    if relations.is_empty() {
        invalid("tables is empty").hint("Leave it out to hold every table.").raise();
    }
    rules_change();
    perform!(
        "WITH released AS (DELETE FROM ship.holds WHERE name = $1 AND array_position($2, relation::oid) IS NULL)
         INSERT INTO ship.holds (name, relation) SELECT $1, unnest($2) ON CONFLICT DO NOTHING",
        required(name, "name"),
        relations
    );
}

#[pg_extern(sql = false)]
fn drop_legal_hold(name: Option<&str>) {
    or_raise(check_scope(None));
    let name = required(name, "name");
    rules_change();
    if !holds(change!(
        "WITH gone AS (DELETE FROM ship.holds WHERE name = $1 RETURNING 1) SELECT to_json(EXISTS (TABLE gone))",
        name
    )) {
        pgrx::notice!("legal hold \"{name}\" does not exist, skipping");
    }
}

/// Until the transaction ends, the table's changes are logged as one reset.
#[pg_extern(sql = false)]
fn import(table: Option<Oid>) {
    let table = or_raise(unheld_table(table));
    let shape = Shape::of(table.oid.0).expect("a synced table is captured").id;
    log::record(&Fact::Reset(shape));
    Action::Import(shape).defer();
}

/// Unsyncing would silently end what these declarations promise.
pub fn check_unsyncable(table: &Table) -> Outcome<()> {
    let inverses: Vec<String> = select!(
        "SELECT to_json(format('SELECT ship.drop_pii(%L, %L)', relation, unnest(columns))) FROM ship.subjects WHERE relation = $1
         UNION ALL SELECT to_json(format('SELECT ship.drop_legal_hold(%L)', name)) FROM ship.holds WHERE relation = $1",
        table.oid.0
    );
    inverses.first().map_or(Ok(()), |inverse| {
        let message = format!("cannot unsync table \"{}\" because it has a PII column or a legal hold", table.name);
        Err(Problem::new(PgSqlErrorCode::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST, message)
            .hint(format!("Run {inverse} first.")))
    })
}

/// The same, for something that would cost a table under a legal hold some of its history.
pub fn unheld_table(table: Option<Oid>) -> Outcome<Rc<Table>> {
    let table = synced_table(table)?;
    if holds(select!("SELECT to_json(is_held) FROM ship.kept WHERE relation = $1", table.oid.0)) {
        let message = format!("table \"{}\" is under a legal hold", table.name);
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            .hint("The view ship.legal_holds names it."));
    }
    Ok(table)
}

/// The caller must own the table, or with none the database.
fn check_scope(table: Option<Oid>) -> Outcome<()> {
    if table.is_some() {
        return synced_table(table).map(drop);
    }
    let mut found: Vec<(String, Id)> =
        select!("SELECT json_build_array(datname, datdba) FROM pg_database WHERE datname = current_database()");
    let (name, owner) = found.remove(0);
    check_owner("database", &name, owner.0)
}

fn check_window(name: &str, window: Option<Interval>, table: Option<Oid>) -> Outcome<()> {
    if holds(select!("SELECT to_json($1 NOT BETWEEN '0' AND '1000 years' OR now() - $1 > now())", window)) {
        return Err(invalid(format!("{name} must be from 0 to 1000 years")));
    }
    let widest: Vec<String> = select!(
        "SELECT to_json(widest::text) FROM (SELECT CASE $1 WHEN 'hot' THEN hot ELSE trash END FROM ship.kept WHERE relation IS NULL)
           whole (widest) WHERE widest < $2",
        name,
        window
    );
    widest.first().filter(|_| table.is_some()).map_or(Ok(()), |widest| {
        Err(invalid(format!("a table can only narrow {name}, which is {widest} for the database"))
            .hint("Widen it for the database and narrow it for the other tables, or use ship.legal_hold."))
    })
}

/// Each sweep starts over, since it may have passed what the new rules let go.
fn rules_change() {
    lock();
    perform!("DELETE FROM ship.sweeps");
}

fn invalid(message: impl Into<String>) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message)
}
