//! A request for history, and its refusals.

use pgrx::{PgSqlErrorCode, pg_sys};
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::Value;
use shiprel::manifest::TableName;
use shiprel::value::json::postgres_date_text;

use crate::pg::error::raise;
use crate::request::arguments::Input;

/// With `at` it asks for the row at that time, and otherwise for a page of its changes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request<'a> {
    /// Only a client names it here.
    pub table: Option<TableName>,
    #[serde(borrow)]
    pub key: &'a RawValue,
    pub at: Option<String>,
    pub field: Option<String>,
    /// The id of a change, which is too large for a JSON number.
    pub before: Option<String>,
    pub limit: Option<i64>,
}

pub fn parse(json: &str) -> Request<'_> {
    serde_json::from_str(json).unwrap_or_else(|error| invalid(&error.to_string()))
}

pub fn time(text: &str) -> i64 {
    match Input::of(pg_sys::TIMESTAMPTZOID).value(&postgres_date_text(text)) {
        Ok(Value::TimestampTz(micros)) => micros,
        other => invalid(&other.err().unwrap_or_default()),
    }
}

pub fn invalid(why: &str) -> ! {
    raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, format!("invalid request for history: {why}"), None)
}

pub fn has_no_history(table: &str) -> ! {
    let (code, message) =
        (PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, format!("table \"{table}\" has no history"));
    raise(code, message, Some("Its owner can declare one with ship.history."))
}
