//! `ship.rerun`: a refreshed query and its includes, as Postgres shows them to one identity now.

use std::collections::BTreeSet;

use pgrx::{PgSqlErrorCode, pg_extern};
use shiprel::log::fact::Refusal;
use shiprel::protocol::rerun::{Reran, Rerun};
use shiprel::protocol::rpc::Subscription;
use shiprel::value::json;
use shiprel::{Row, Value, format};

use super::grant::{grant, step};
use super::ids::Ids;
use super::prepared::Prepared;
use crate::pg::convert::{c_text, decode};
use crate::pg::deadline::{self, Stopped};
use crate::pg::error::raise;
use crate::pg::session::{as_role, current_role, set_local, with_search_path};
use crate::pg::statement::{Argument, Cursor};
use crate::pg::{invalidation, planner};
use crate::read::access::binder::Caller;
use crate::read::access::sets::Lister;
use crate::request::identity;
use crate::request::result::next_count;

#[pg_extern(sql = false)]
fn rerun(rerun: &[u8]) -> Vec<u8> {
    invalidation::catch_up();
    let rerun: Rerun = decode(rerun);
    let Rerun { identity, call, limits, .. } = &rerun;
    set_local(c"transaction_read_only", c"on");
    // A policy's subquery is costed once per row, so even a quick query would be compiled, each time that it runs.
    set_local(c"jit", c"off");
    let result = deadline::within(limits.time_ms, || identity::assume_for_resync(identity, || run(&rerun)));
    identity::reset_session();
    format::encode(&result.map_err(|stopped| match stopped {
        Stopped::Late => Refusal::of_timeout(&call.name, limits.time_ms),
        Stopped::Failed(failure) => failure.refusal(&identity.user),
    }))
}

fn run(Rerun { identity, call, includes, limits }: &Rerun) -> Reran {
    let query = Prepared::locked(&call.name);
    let datums = query.signature.parse(&call.args);
    let wanted: Vec<_> = includes.iter().map(|path| step(&query, &call.name, path)).collect();
    // The resync has told whether a guest's link matches.
    let mut caller = Caller { identity, lister: Lister::default(), is_link_matched: true };
    let grant = grant(&Subscription { call: call.clone(), include: None }, &mut caller);

    let mut reader = Reader { name: &call.name, limit_bytes: limits.size_bytes, size_bytes: 0 };
    let rows = own_rows(&query, &datums, &mut reader);
    // The extension wrote the other statements, and named the schema of all that is not built in.
    with_search_path(c"pg_catalog, pg_temp", || {
        let mut steps = vec![None; query.steps.len()];
        wanted.iter().for_each(|&at| read_step(&query, at, &datums, &rows, &mut steps, &mut reader));
        let included = wanted.iter().map(|&at| steps[at].clone().expect("it was read")).collect();
        Reran { rows, included, grant, lasts_ms: lasts_ms(&query, &datums) }
    })
}

fn own_rows(query: &Prepared, datums: &[Argument], reader: &mut Reader) -> Vec<Row> {
    let (plan, run) = (&query.plan, &query.plan.run);
    let mut rows = with_search_path(&c_text(&run.search_path), || {
        reader.all(planner::for_tenant(|| {
            Cursor::of_tree(&query.tree, &c_text(&run.sql), &query.signature.types(), datums)
        }))
    });
    // An outer join gives a table's row as nulls too, and a client has no type for that.
    if run.is_call_for_one || plan.is_table {
        rows.retain(|row| !row.iter().all(Value::is_null));
    }
    let mut ids = Ids::default();
    for row in &mut rows {
        row.push(Value::Text(ids.next(plan, row).into()));
    }
    rows
}

fn read_step(
    query: &Prepared,
    at: usize,
    datums: &[Argument],
    own: &[Row],
    steps: &mut [Option<Vec<Row>>],
    reader: &mut Reader,
) {
    let ((step, ..), (statement, inputs)) = (&query.plan.steps[at], &query.steps[at]);
    if steps[at].is_some() {
        return;
    }
    step.parent.into_iter().for_each(|parent| read_step(query, parent, datums, own, steps, reader));
    let earlier = step.parent.map_or(own, |parent| steps[parent].as_deref().expect("it was read"));
    let keys: BTreeSet<Vec<_>> =
        earlier.iter().map(|row| step.links.iter().map(|(cell, _)| &row[*cell]).collect()).collect();
    let arrays =
        inputs.iter().enumerate().map(|(part, input)| input.cell(&json::array_text(keys.iter().map(|key| key[part]))));
    let arguments: Vec<_> = datums.iter().copied().chain(arrays).collect();
    steps[at] = Some(reader.all(statement.open(&arguments, true)));
}

fn lasts_ms(query: &Prepared, datums: &[Argument]) -> Option<u64> {
    let waits = query.deadlines.iter().flat_map(|(statement, reader)| {
        as_role(reader.unwrap_or_else(current_role), || statement.read(datums)).concat()
    });
    // An infinite wait becomes the greatest number. The comparison may flip only once its instant has passed.
    let in_ms =
        |wait| if let Value::Float(seconds) = wait { Some((seconds * 1000.0 + 1.0).ceil() as u64) } else { None };
    waits.filter_map(in_ms).min()
}

/// Reads the rows of one result, and stops at the row that makes it too large.
struct Reader<'a> {
    name: &'a str,
    limit_bytes: usize,
    size_bytes: usize,
}

impl Reader<'_> {
    fn all(&mut self, cursor: Cursor) -> Vec<Row> {
        let (mut rows, mut count) = (Vec::new(), 16);
        loop {
            let before_bytes = self.size_bytes;
            let fetched = cursor.fetch(count, |row| {
                self.count(&row);
                rows.push(row);
            });
            if fetched < count.into() {
                cursor.close();
                return rows;
            }
            count = next_count(count, self.size_bytes - before_bytes).min(4 * count);
        }
    }

    fn count(&mut self, row: &Row) {
        /// About what a row takes beside its cells, with its `$id`.
        const ROW_BYTES: usize = 128;
        self.size_bytes += ROW_BYTES + row.iter().map(Value::size_bytes).sum::<usize>();
        if self.size_bytes > self.limit_bytes || json::exceeds(row, self.limit_bytes) {
            let message = format!("the result of \"{}\" is over the limit of {} KB", self.name, self.limit_bytes >> 10);
            raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, Some("Give the query a LIMIT."));
        }
    }
}
