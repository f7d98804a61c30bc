//! What declaring a property bag, a template or a collaborative column takes. Their tables and functions are made as the caller.

mod generated;

use std::rc::Rc;

use pgrx::spi::{quote_literal, quote_qualified_identifier};
use pgrx::{PgSqlErrorCode, Spi, extension_sql_file};

pub use self::generated::renew;
use super::exclusively;
use super::tables::{owned_table, review};
use crate::compile::catalog::Table;
use crate::compile::patterns::Pattern;
use crate::compile::problem::{Outcome, Problem};
use crate::compile::select::{oids, perform, select};
use crate::pg::session::with_settings;

extension_sql_file!("../../../sql/patterns.sql", name = "patterns", requires = ["declarations"]);

/// It leaves room for the longest ending within Postgres's 63 bytes.
const MAX_NAME_BYTES: usize = 45;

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
            oids(pattern.sidecars.clone())
        );
        generated::settle_rights(pattern)?;
        review(pattern.relation.0)
    });
}

/// Ends the declaration, and drops the functions that it made. Returns its table, which the caller must own.
pub fn forget(pattern: &Pattern) -> Outcome<Rc<Table>> {
    let table = owned_table(pattern.relation.0)?;
    exclusively(|| {
        perform!("DELETE FROM ship.patterns WHERE (kind, name) = ($1, $2)", pattern.kind.key(), pattern.name.as_str());
        review(table.oid.0)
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

/// Runs a script as the caller. Its names must be qualified, but for those of `pg_catalog`.
pub fn run(script: &str) {
    let settings = [(c"search_path", c"pg_catalog, pg_temp"), (c"standard_conforming_strings", c"on")];
    with_settings(&settings, || Spi::run(script)).expect("SPI raises its errors");
}

/// The quoted name of something in the schema of `table`.
pub fn beside(table: &Table, name: &str) -> String {
    quote_qualified_identifier(table.schema.as_str(), name)
}

/// Replaces each `{word}` by its value, `'{word}'` by that as a literal, and makes a literal of what `$body$` encloses.
/// No value is read again, so a name cannot be taken for any of these.
pub fn fill(script: &str, value: &dyn Fn(&str) -> String) -> String {
    let words = |text: &str| -> String {
        let mut pieces = text.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for (word, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            match rest.strip_prefix('\'').filter(|_| filled.ends_with('\'')) {
                Some(rest) => {
                    filled.pop();
                    filled += &(quote_literal(value(word)) + rest);
                }
                None => filled += &(value(word) + rest),
            }
        }
        filled
    };
    let part = |(at, text): (usize, &str)| if at % 2 == 0 { words(text) } else { quote_literal(words(text)) };
    script.split("$body$").enumerate().map(part).collect()
}
