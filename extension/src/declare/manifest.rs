//! What is declared, for the generator and for the views.

use pgrx::pg_sys::Oid;
use pgrx::{PgSqlErrorCode, pg_extern};
use shiprel::manifest::{Claims, Query, Refreshed};
use shiprel::{Manifest, format};

use super::declaring::ensure_armed;
use super::review::contained;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::function::call::Callable;
use crate::compile::mutation::migration::Migration;
use crate::compile::mutation::patch;
use crate::compile::mutation::proved::Proved;
use crate::compile::query::live::{Form, Live};
use crate::compile::table;
use crate::hooks;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::select::{holds, select};
use crate::pg::session::current_role;

#[pg_extern(sql = false)]
fn manifest() -> Vec<u8> {
    format::encode(&current())
}

/// Raises an error unless the current role may read the declarations, and they all hold.
pub fn current() -> Manifest {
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
    or_raise(compile_all())
}

fn compile_all() -> Outcome<Manifest> {
    let (catalog, mut manifest, mut broken) = (Catalog::default(), Manifest::default(), Vec::new());
    let tables: Vec<(Id, String)> =
        select!("SELECT json_build_array(relation::oid, relation::text) FROM ship.synced ORDER BY relation::text");
    for (Id(relation), name) in tables {
        let outcome = contained(|| add_table(&mut manifest, &catalog, relation));
        broken.extend(outcome.err().map(|problem| (format!("table {name}"), problem)));
    }
    manifest.tables.sort_by(|left, right| left.name.cmp(&right.name));
    manifest.histories.sort();
    manifest.claims = claims();
    manifest.bags.sort_by(|left, right| left.name.cmp(&right.name));
    manifest.collabs.sort_by(|left, right| left.name.cmp(&right.name));
    manifest.templates.sort_by(|left, right| left.name.cmp(&right.name));
    let functions: Vec<(Purpose, String)> =
        select!("SELECT json_build_array(purpose, name) FROM ship.functions ORDER BY name COLLATE \"C\"");
    for (purpose, name) in functions {
        let outcome = contained(|| add_function(&mut manifest, &catalog, purpose, &name));
        broken.extend(outcome.err().map(|problem| (format!("{} \"{name}\"", purpose.noun()), problem)));
    }
    let message = match &broken[..] {
        [] => return Ok(manifest),
        [(name, _)] => format!("the declaration of {name} no longer holds"),
        all => format!("{} declarations no longer hold", all.len()),
    };
    let lines: Vec<_> = broken.iter().map(|(name, problem)| format!("{name}: {}", problem.sentences())).collect();
    Err(Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message)
        .detail(lines.join("\n"))
        .hint("Run each declaration again to see its remedy, or undo it."))
}

fn claims() -> Claims {
    let mut found: Vec<Claims> = select!(include_str!("claims.sql"));
    found.remove(0)
}

fn collated(declaration: &Declaration) -> Option<Query> {
    let mut catalog = Catalog::default();
    catalog.sorts_any_text = true;
    if let Form::Rows(rows) = Live::of(&catalog, declaration).ok()?.form { Some(rows.query) } else { None }
}

fn add_table(manifest: &mut Manifest, catalog: &Catalog, relation: Oid) -> Outcome<()> {
    let table = catalog.table(relation);
    table::needs(catalog, &table)?;
    let described = table::manifest(catalog, &table)?;
    let (patch, references) = (patch::manifest(catalog, &table)?, table::references(catalog, &table));
    manifest.tables.push(shiprel::manifest::Table { patch, references, ..described });
    hooks::features().try_for_each(|feature| feature.describe_table(catalog, &table, manifest))
}

fn add_function(manifest: &mut Manifest, catalog: &Catalog, purpose: Purpose, name: &str) -> Outcome<()> {
    let declaration = Declaration::find(purpose, name)?;
    match purpose {
        Purpose::Live => {
            let Live { form, room, reasons, .. } = Live::of(catalog, &declaration)?;
            match form {
                Form::Rows(rows) => manifest.queries.push(rows.query),
                Form::Aggregate(totals) => manifest.aggregates.push(totals.manifest),
                Form::Refresh(refresh) => {
                    manifest.refreshed.push(Refreshed { collated: collated(&declaration), ..refresh.query });
                }
            }
            manifest.reasons.insert(name.to_owned(), reasons);
            manifest.rooms.extend(room);
        }
        Purpose::Query => manifest.fetches.push(Callable::of(catalog, &declaration)?.into_fetch(name.to_owned())),
        Purpose::Mutation => manifest.mutations.push(Proved::of(catalog, &declaration)?.verified()?.manifest()),
        Purpose::Migrate => manifest.migrations.push(Migration::of(catalog, &declaration)?.into_manifest()),
    }
    Ok(())
}
