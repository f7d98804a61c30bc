//! Fills in and runs the scripts that make a pattern's tables and functions.

use pgrx::Spi;
use pgrx::spi::{quote_literal, quote_qualified_identifier};

use crate::catalog::table::Table;
use crate::pg::session::with_settings;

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
