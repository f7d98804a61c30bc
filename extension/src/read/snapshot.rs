//! `ship.rows`: the rows of a live query, as Postgres shows them to one identity.

use pgrx::iter::SetOfIterator;
use pgrx::{PgSqlErrorCode, pg_extern};
use shiprel::Row;
use shiprel::expr::Filter;
use shiprel::format::{self, CALL_FORMAT};
use shiprel::protocol::rpc::Read;
use shiprel::value::json;

use super::access::search::as_array;
use super::prepared::Prepared;
use crate::pg::convert::decode;
use crate::pg::error::raise;
use crate::pg::memory::Appender;
use crate::pg::session::with_settings;
use crate::pg::statement::{Argument, Cursor};
use crate::request::arguments::Input;
use crate::request::identity;
use crate::request::result::{FETCH_BYTES, next_count};

/// Of a first fetch, before the size of a row is known.
const FIRST_ROWS: u32 = 16;

/// Each chunk is sent as it is made, so neither side waits for the other or holds them all.
#[pg_extern(sql = false)]
fn rows(read: &[u8]) -> SetOfIterator<'static, Vec<u8>> {
    let Read { identity, query, filter, limit_bytes } = decode(read);
    let mut cursor = Some(identity::assume(&identity, || {
        let prepared = Prepared::of(&query);
        open(&prepared, &prepared.signature.parse(&query.call.args), &filter)
    }));
    let (mut count, mut sent_bytes) = (FIRST_ROWS, 0);
    let fetches = std::iter::from_fn(move || {
        let open = cursor.take()?;
        let (mut chunks, before_bytes) = (Vec::new(), sent_bytes);
        let take = |row: Row| {
            check_row(&query.call.name, &row, limit_bytes);
            sent_bytes += append(&mut chunks, &row);
            if sent_bytes > limit_bytes {
                refuse(Read::too_large(limit_bytes));
            }
        };
        identity::assume(&identity, || {
            if open.fetch(count, take) < count.into() {
                open.close();
            } else {
                cursor = Some(open);
            }
        });
        count = next_count(count, sent_bytes - before_bytes);
        Some(chunks)
    });
    SetOfIterator::new(fetches.flatten())
}

/// One row may take a quarter of what all of a stream's may.
pub fn check_row(query: &str, row: &Row, limit_bytes: usize) {
    if json::exceeds(row, limit_bytes / 4) {
        refuse(format!("a row of \"{query}\" is over the limit of {} MB", (limit_bytes / 4) >> 20));
    }
}

/// Hands rows to `take`, which returns each one's size, or nothing once it wants no more. Returns whether it took all.
pub fn each_row(cursor: Cursor, mut take: impl FnMut(Row) -> Option<usize>) -> bool {
    let mut count = FIRST_ROWS;
    loop {
        let mut size_bytes = Some(0);
        let fetched = cursor.fetch(count, |row| size_bytes = size_bytes.and_then(|before| Some(before + take(row)?)));
        match size_bytes {
            Some(size_bytes) if fetched == u64::from(count) => count = next_count(count, size_bytes),
            _ => {
                cursor.close();
                return size_bytes.is_some();
            }
        }
    }
}

pub fn has_rows(query: &Prepared, arguments: &[Argument], filter: &Filter) -> bool {
    let cursor = open(query, arguments, filter);
    let count = cursor.fetch(1, drop);
    cursor.close();
    count > 0
}

fn open(query: &Prepared, arguments: &[Argument], filter: &Filter) -> Cursor {
    let mut arguments = arguments.to_vec();
    let (topics, shape) = (&query.plan.indexed_topics, &query.plan.shape);
    let cells: Vec<_> = topics.iter().map(|(column, _)| shape.cell(column)).collect();
    let anchors = filter.anchors_in(&cells);
    for ((_, array), cell) in topics.iter().zip(cells) {
        let anchors = anchors.as_ref().expect("the rule lists the values of these columns");
        let values = anchors.iter().filter(|(other, _)| *other == cell).map(|(_, value)| value);
        arguments.push(as_array(&Input::of_cell(*array), values));
    }
    // A policy's subquery is costed once per row, beside which all plans tie, and Postgres then takes the one that
    // starts soonest. Every row is wanted, and a bitmap reads them in the order of their pages.
    with_settings(&[(c"enable_indexscan", c"off")], || query.rows.open(&arguments, true))
}

/// Returns the row's size. Rows can turn out far larger than the last ones, and a fetch then makes several chunks.
fn append(chunks: &mut Vec<Vec<u8>>, row: &Row) -> usize {
    if chunks.last().is_none_or(|chunk| chunk.len() > 2 * FETCH_BYTES) {
        chunks.push(vec![CALL_FORMAT]);
    }
    let chunk = chunks.last_mut().expect("there is one");
    let before_bytes = chunk.len();
    format::append(Appender(chunk), row);
    chunk.len() - before_bytes
}

fn refuse(message: String) -> ! {
    raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None)
}
