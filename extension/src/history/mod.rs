//! A row's past, for whoever may read the row and its history.

mod as_of;
mod changes;
mod events;
mod lens;
mod plan;

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgSqlErrorCode, extension_sql_file, pg_extern};
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::Value;
use shiprel::manifest::TableName;
use shiprel::value::json::postgres_date_text;

use self::lens::Lens;
use crate::args::Input;
use crate::compile::select::{oids, select};
use crate::log;
use crate::pg::error::raise;
use crate::pg::session::with_fresh_snapshot;

extension_sql_file!("../../../sql/history.sql", name = "history", requires = ["trail"]);

/// The name under which a client fetches history.
pub const FETCH: &str = "ship:history";

/// With `at` it asks for the row at that time, and otherwise for a page of its changes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    /// Only a client names it here.
    table: Option<TableName>,
    #[serde(borrow)]
    key: &'a RawValue,
    at: Option<String>,
    field: Option<String>,
    /// The id of a change, which is too large for a JSON number.
    before: Option<String>,
    limit: Option<i64>,
}

/// For a client. Returns rows, as any fetch does: one, of one value.
pub fn fetch(args: &str) -> String {
    let request = parse(args);
    let TableName { schema, name } = request.table.as_ref().unwrap_or_else(|| invalid("it names no table"));
    let mut found = oids(select!(
        "SELECT to_json(class.oid) FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace
         WHERE nspname = $1::name AND relname = $2::name AND class.oid IN (SELECT relation FROM ship.historied)",
        schema.replace('\0', ""),
        name.replace('\0', "")
    ));
    format!("[[{}]]", answer(found.pop().unwrap_or_else(|| lens::has_no_history(name)), &request, true))
}

#[pg_extern(sql = false)]
fn read_history(table: Oid, request: &str) -> String {
    // The caller's own transaction may have written.
    log::flush();
    answer(table, &parse(request), false)
}

fn answer(table: Oid, request: &Request, is_client: bool) -> String {
    // In one snapshot, nothing that was written with or after a revocation can show.
    with_fresh_snapshot(|| {
        let lens = Lens::open(table, request.key, is_client);
        match &request.at {
            Some(at) => as_of::row(&lens, time(at)),
            None => changes::page(&lens, request, is_client),
        }
    })
}

fn parse(json: &str) -> Request<'_> {
    serde_json::from_str(json).unwrap_or_else(|error| invalid(&error.to_string()))
}

fn time(text: &str) -> i64 {
    match Input::of(pg_sys::TIMESTAMPTZOID).value(&postgres_date_text(text)) {
        Ok(Value::TimestampTz(micros)) => micros,
        other => invalid(&other.err().unwrap_or_default()),
    }
}

fn invalid(why: &str) -> ! {
    raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, format!("invalid request for history: {why}"), None)
}
