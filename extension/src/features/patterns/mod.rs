//! What property bags, templates and collaborative columns share. Each is made of ordinary tables and functions, which
//! are made as the caller.

pub mod parts;
mod rights;
pub mod script;

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;

use self::script::run;
use crate::catalog::Catalog;
use crate::catalog::pattern::{Kind, Pattern};
use crate::catalog::table::Table;
use crate::declare::arguments::owned_table;
use crate::declare::declaring::exclusively;
use crate::declare::review::{or_warn, review_table};
use crate::hooks::Feature;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{perform, select};

/// It leaves room for the longest ending within Postgres's 63 bytes.
const MAX_NAME_BYTES: usize = 45;

pub struct Patterns;

impl Feature for Patterns {
    fn check_table(&self, catalog: &Catalog, table: &Table) -> Outcome<()> {
        Pattern::of(table.oid.0).iter().try_for_each(|pattern| pattern.check(catalog, table))
    }

    fn settle_table(&self, _catalog: &Catalog, relation: Oid, is_synced: bool) -> Outcome<()> {
        if !is_synced {
            perform!("DELETE FROM ship.patterns WHERE relation = $1", relation);
        }
        Ok(())
    }
}

pub fn check_name(name: &str) -> Outcome<()> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_NAME, format!("\"{name}\" cannot begin the names of functions"))
        .hint(format!("Give a name of 1 to {MAX_NAME_BYTES} bytes.")))
}

pub fn record(pattern: &Pattern) {
    exclusively(|| {
        perform!(
            "INSERT INTO ship.patterns VALUES ($1, $2, $3, $4, $5, $6)",
            pattern.kind.key(),
            pattern.name.as_str(),
            pattern.relation.0,
            pattern.given.clone(),
            oids(pattern.left_out.clone()),
            oids(pattern.text_tables.clone())
        );
        rights::settle_rights(pattern)?;
        review_table(pattern.relation.0)
    });
}

/// Ends the declaration, and drops the functions that it made. Returns its table, which the caller must own.
pub fn forget(pattern: &Pattern) -> Outcome<Rc<Table>> {
    let table = owned_table(pattern.relation.0)?;
    exclusively(|| {
        perform!("DELETE FROM ship.patterns WHERE (kind, name) = ($1, $2)", pattern.kind.key(), pattern.name.as_str());
        review_table(table.oid.0)
    });
    for (purpose, name) in pattern.made_functions(&table) {
        let found: Vec<String> = select!(
            "SELECT to_json(function::regprocedure::text) FROM ship.declared_functions
             WHERE (purpose, name) = ($1, $2) AND function IS NOT NULL",
            purpose.key(),
            name
        );
        found.iter().for_each(|function| run(&format!("DROP FUNCTION {function}")));
    }
    Ok(table)
}

/// For arming: has `convert` bring each pattern of a kind up to date, and then settles its rights.
pub fn renew(kind: Kind, convert: fn(&Pattern) -> Outcome<()>) {
    let tables = oids(select!("SELECT to_json(oid) FROM pg_class WHERE oid IN (SELECT relation FROM ship.patterns)"));
    for pattern in tables.into_iter().flat_map(|table| Pattern::of_kind(table, kind)) {
        or_warn(|| convert(&pattern));
        or_warn(|| rights::settle_rights(&pattern));
    }
}
