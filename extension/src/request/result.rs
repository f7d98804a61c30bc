//! A function's result, for a client.

use pgrx::PgSqlErrorCode;
use shiprel::value::json::{self, write_array};

use crate::pg::error::raise;
use crate::pg::statement::Cursor;

/// Postgres holds the rows of a fetch all at once, so each asks for about this much.
pub const FETCH_BYTES: usize = 256 << 10;
const MAX_ROWS_PER_FETCH: usize = 1024;

/// Every row of `cursor`, as a JSON array of arrays. It stops at the row that passes `limit_bytes`.
pub fn as_json(function: &str, cursor: Cursor, limit_bytes: usize) -> String {
    let (mut json, mut count) = (b"[".to_vec(), 2);
    loop {
        let before_bytes = json.len();
        let fetched = cursor.fetch(count, |row| {
            if json.len() > 1 {
                json.push(b',');
            }
            let fits = !json::exceeds(&row, limit_bytes.saturating_sub(json.len()));
            if fits {
                write_array(&mut json, &row);
            }
            if !fits || json.len() > limit_bytes {
                let message = format!("the result of \"{function}\" is over the limit of {} KB", limit_bytes >> 10);
                let hint = "Return less, or use a live query.";
                raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, Some(hint));
            }
        });
        if fetched < count.into() {
            cursor.close();
            json.push(b']');
            return String::from_utf8(json).expect("JSON is UTF-8");
        }
        count = next_count(count, json.len() - before_bytes).min(4 * count);
    }
}

/// How many rows to fetch next, when the last `count` took `size_bytes`.
pub fn next_count(count: u32, size_bytes: usize) -> u32 {
    (count as usize * FETCH_BYTES / size_bytes.max(1)).clamp(1, MAX_ROWS_PER_FETCH) as u32
}
