//! What a function's answer can depend on, when its body is not SQL.

use pgrx::pg_sys;

use crate::catalog::function::Function;
use crate::compile::access::is_builtin_steady;
use crate::compile::ast::MOMENTS;

/// Built-in functions that are `STABLE` because they follow a setting, print a value or read a type's definition.
const FOLLOW_SETTINGS: &str = "convert convert_to enum_first enum_last enum_range json_object_agg json_populate_record \
    json_populate_recordset json_to_record json_to_recordset json_to_tsvector jsonb_object_agg jsonb_populate_record \
    jsonb_populate_recordset jsonb_to_record jsonb_to_recordset jsonb_to_tsvector length money numeric phraseto_tsquery \
    plainto_tsquery quote_literal quote_nullable row_to_json to_char to_number to_tsquery to_tsvector ts_headline \
    ts_match_tq ts_match_tt websearch_to_tsquery";

/// The same of the extensions `pg_trgm` and `unaccent`.
const SEARCHES: &str = "similarity_op strict_word_similarity_commutator_op strict_word_similarity_op unaccent \
    word_similarity_commutator_op word_similarity_op";

/// Whether it is compiled code that reads no table. If it is not `IMMUTABLE`, it may follow settings such as `TimeZone`.
pub fn reads_no_table(function: &Function) -> bool {
    let is_in = |list: &str| list.split(' ').any(|name| name == function.name);
    let times = [pg_sys::DATEOID, pg_sys::TIMESTAMPTZOID, pg_sys::TIMETZOID, pg_sys::INTERVALOID];
    // The functions that tell of the server itself return times too, and have this prefix.
    let is_about_time = !function.name.starts_with("pg_")
        && function.types.iter().chain([&function.result]).any(|type_oid| times.contains(&type_oid.0));
    match function.volatility {
        's' if function.is_builtin && (is_about_time || is_in(FOLLOW_SETTINGS)) => true,
        's' if function.language == "c" && is_in(SEARCHES) => true,
        _ => is_builtin_steady(function).is_ok_and(|is_steady| is_steady),
    }
}

/// Whether the source of a procedural function names the clock.
pub fn names_clock(function: &Function) -> bool {
    let source: String = function.source.to_lowercase().replace(" (", "(");
    let words = source.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
    MOMENTS.iter().any(|word| source.contains(&format!("'{word}'")))
        || words.into_iter().any(|word| {
            ["now(", "clock_timestamp(", "statement_timestamp(", "transaction_timestamp(", "timeofday("].contains(&word)
                || ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"]
                    .contains(&word.trim_end_matches(|letter: char| !letter.is_alphanumeric() && letter != '_'))
        })
}
