//! A function's result, for a client.

use pgrx::PgSqlErrorCode;
use shiprel::wire::write_array;

use crate::pg::error::raise;
use crate::pg::statement::Cursor;

const ROWS_PER_FETCH: u32 = 100;

/// Every row of `cursor`, as a JSON array of arrays. It stops early past `limit_bytes`.
pub fn as_json(function: &str, cursor: Cursor, limit_bytes: usize) -> String {
    let mut json = b"[".to_vec();
    loop {
        let count = cursor.fetch(ROWS_PER_FETCH, |row| {
            if json.len() > 1 {
                json.push(b',');
            }
            write_array(&mut json, &row);
        });
        if json.len() > limit_bytes {
            let message = format!("the result of \"{function}\" is over the limit of {} KB", limit_bytes >> 10);
            raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, Some("Return less, or use a live query."));
        }
        if count < ROWS_PER_FETCH.into() {
            cursor.close();
            json.push(b']');
            return String::from_utf8(json).expect("JSON is UTF-8");
        }
    }
}
