//! A row's history, for whoever may read the row and passes its guard.

mod as_of;
mod changes;
mod declare;
mod events;
mod guard;
mod log_rows;
mod plan;
mod properties;
mod request;
mod row_view;

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;
use shiprel::Manifest;
use shiprel::manifest::TableName;

pub use self::guard::is_declared;
use self::request::{Request, has_no_history, invalid, parse, time};
use self::row_view::RowView;
use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::hooks::Feature;
use crate::log;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::select;
use crate::pg::session::with_fresh_snapshot;

/// The name under which a client fetches history.
const FETCH: &str = "ship:history";

pub struct History;

impl Feature for History {
    fn check_table(&self, catalog: &Catalog, table: &Table) -> Outcome<()> {
        let refusal = |problem: Problem| problem.within(format!("table \"{}\" cannot sync", table.name));
        guard::allow_sql(catalog, table).map(drop).map_err(refusal)
    }

    fn describe_table(&self, _catalog: &Catalog, table: &Table, manifest: &mut Manifest) -> Outcome<()> {
        manifest.histories.extend(guard::is_declared(table.oid.0).then(|| table.table_name()));
        Ok(())
    }

    fn builtin_fetch(&self, name: &str) -> Option<fn(&str) -> String> {
        (name == FETCH).then_some(fetch)
    }
}

/// For a client. Returns rows, as any fetch does: one, of one value.
fn fetch(args: &str) -> String {
    let request = parse(args);
    let TableName { schema, name } = request.table.as_ref().unwrap_or_else(|| invalid("it names no table"));
    let mut found = oids(select!(
        "SELECT to_json(class.oid) FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace
         WHERE nspname = $1::name AND relname = $2::name AND class.oid IN (SELECT relation FROM ship.historied)",
        schema.replace('\0', ""),
        name.replace('\0', "")
    ));
    format!("[[{}]]", answer(found.pop().unwrap_or_else(|| has_no_history(name)), &request, true))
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
        let view = RowView::open(table, request.key, is_client);
        match &request.at {
            Some(at) => as_of::row(&view, time(at)),
            None => changes::page(&view, request, is_client),
        }
    })
}
