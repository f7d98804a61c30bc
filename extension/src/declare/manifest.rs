//! What is declared, for the generator and for the views.

use pgrx::{PgSqlErrorCode, pg_extern};
use shiprel::{Manifest, format};

use super::review::ensure_armed;
use crate::compile::call::Callable;
use crate::compile::catalog::Catalog;
use crate::compile::live::Live;
use crate::compile::mutation::Proved;
use crate::compile::problem::{Outcome, Problem, or_raise};
use crate::compile::select::{holds, oids, select};
use crate::compile::signature::{Declaration, Purpose};
use crate::compile::table;
use crate::pg::session::current_role;

#[pg_extern(sql = false)]
fn manifest() -> Vec<u8> {
    let may_read = holds(select!(
        "SELECT to_json(ship.may_inspect(pg_get_userbyid($1), 0) OR EXISTS (
           SELECT FROM ship.synced JOIN pg_class ON oid = relation WHERE pg_has_role($1, relowner, 'USAGE')))",
        current_role()
    ));
    if !may_read {
        Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for the manifest")
            .hint("Connect as the owner of the database or of a synced table, or as a member of ship_fanout.")
            .raise();
    }
    ensure_armed();
    format::encode(&or_raise(compile_all()))
}

fn compile_all() -> Outcome<Manifest> {
    let catalog = Catalog::default();
    let mut manifest = Manifest::default();
    for relation in oids(select!("SELECT to_json(relation::oid) FROM ship.synced")) {
        manifest.tables.push(table::manifest(&catalog, &catalog.table(relation))?);
    }
    manifest.tables.sort_by(|left, right| left.name.cmp(&right.name));
    let functions: Vec<(Purpose, String)> =
        select!("SELECT json_build_array(purpose, name) FROM ship.functions ORDER BY name COLLATE \"C\"");
    for (purpose, name) in functions {
        let declaration = Declaration::find(purpose, &name)?;
        match purpose {
            Purpose::Live => manifest.queries.push(Live::of(&catalog, &declaration)?.query),
            Purpose::Query => manifest.fetches.push(Callable::of(&catalog, &declaration)?.into_fetch(name)),
            Purpose::Mutation => {
                manifest.mutations.push(Proved::of(&catalog, &declaration)?.verified()?.into_manifest())
            }
        }
    }
    Ok(manifest)
}
