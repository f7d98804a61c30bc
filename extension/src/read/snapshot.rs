//! `ship.rows`: the rows of a live query, as Postgres shows them to one identity.

use pgrx::iter::SetOfIterator;
use pgrx::pg_extern;
use shiprel::format::{self, CALL_FORMAT};
use shiprel::rpc::Read;

use super::prepared::Prepared;
use super::search::as_array;
use crate::args::Input;
use crate::identity;
use crate::pg::session::with_settings;

const CHUNK_BYTES: usize = 256 * 1024;
const MAX_ROWS_PER_FETCH: usize = 1024;

/// Each chunk is sent as it is made, so neither side waits for the other or holds them all.
#[pg_extern(sql = false)]
fn rows(read: &[u8]) -> SetOfIterator<'static, Vec<u8>> {
    let Read { identity, query, filter } = crate::decode(read);
    let mut cursor = Some(identity::assume(&identity, || {
        let prepared = Prepared::of(&query);
        let mut arguments = prepared.signature.parse(&query.call.args);
        let (topics, shape) = (&prepared.plan.indexed_topics, &prepared.plan.shape);
        let cells: Vec<_> = topics.iter().map(|(column, _)| shape.cell(column)).collect();
        let anchors = filter.anchors_in(&cells);
        for ((_, array), cell) in topics.iter().zip(cells) {
            let anchors = anchors.as_ref().expect("the rule lists the values of these columns");
            let values = anchors.iter().filter(|(other, _)| *other == cell).map(|(_, value)| value);
            arguments.push(as_array(&Input::of_cell(*array), values));
        }
        // A policy's subquery is costed once per row, beside which all plans tie, and Postgres then takes the one that
        // starts soonest. Every row is wanted, and a bitmap reads them in the order of their pages.
        with_settings(&[(c"enable_indexscan", c"off")], || prepared.rows.open(&arguments, true))
    }));
    let mut count = 16;
    SetOfIterator::new(std::iter::from_fn(move || {
        let open = cursor.take()?;
        let mut chunk = vec![CALL_FORMAT];
        identity::assume(&identity, || {
            if open.fetch(count as u32, |row| format::append(&mut chunk, &row)) < count as u64 {
                open.close();
            } else {
                cursor = Some(open);
            }
        });
        count = (count * CHUNK_BYTES / chunk.len()).clamp(1, MAX_ROWS_PER_FETCH);
        Some(chunk)
    }))
}
