//! An inferred `accepted` is a promise too: clients hold queued writes that they have shown as saved.

use std::ffi::CStr;

use pgrx::pg_sys::Oid;
use pgrx::{PgLogLevel, PgSqlErrorCode};
use shiprel::manifest::Kind;

use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::compile::mutation::patch;
use crate::compile::mutation::proved::Proved;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{holds, perform, select};
use crate::pg::session::with_settings;

const SETTING: &CStr = c"ship.allow_demotion";

/// Fails, unless the session allows demotions. `explain` gives the reasons under a code and a message.
fn demote(name: &str, explain: impl FnOnce(PgSqlErrorCode, String) -> Problem) -> Outcome<()> {
    let setting = SETTING.to_string_lossy();
    if holds(select!("SELECT to_json(nullif(current_setting($1, true), '')::boolean)", &*setting)) {
        let message = format!("mutation \"{name}\" is no longer accepted, and becomes a request");
        explain(PgSqlErrorCode::ERRCODE_WARNING, message)
            .also_hint("Generate the client again.")
            .report(PgLogLevel::WARNING);
        return Ok(());
    }
    let message = format!("mutation \"{name}\" would no longer be accepted");
    Err(explain(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message).also_hint(&format!(
        "To make it a request, so that queued writes that were shown as saved can be refused, first run SET {setting} = on."
    )))
}

/// For arming, which only finds what has happened already.
pub fn allowing_demotion<T>(work: impl FnOnce() -> T) -> T {
    with_settings(&[(SETTING, c"on")], work)
}

/// Checks the derived updates that a change to these objects can weaken, and remembers which are accepted.
pub fn check_patches(objects: Vec<Oid>) -> Outcome<()> {
    let tables: Vec<(Id, Vec<String>)> = select!(
        "SELECT json_build_array(relation::oid, accepted) FROM ship.synced JOIN pg_class ON oid = relation
         WHERE (writable <> '{}' OR accepted <> '{}') AND relation::oid = ANY (ARRAY(
           SELECT subject FROM ship.dependencies WHERE object = ANY ($1) AND purpose = 'table'
           UNION SELECT conrelid FROM unnest($1) parent, ship.referrers(parent)))",
        objects
    );
    for (Id(relation), before) in tables {
        let catalog = Catalog::default();
        // The table's own check reports one that cannot be compiled.
        let Ok(patch) = patch::manifest(&catalog, &catalog.table(relation)) else { continue };
        let mut accepted = Vec::new();
        for (patch, field) in patch.iter().flat_map(|patch| patch.fields.iter().map(move |field| (patch, field))) {
            for (is_inc, kind) in [(false, Some(field.set)), (true, field.inc)] {
                let entry = format!("{} {}", if is_inc { "inc" } else { "set" }, field.column);
                if kind == Some(Kind::Accepted) {
                    accepted.push(entry);
                } else if kind.is_some() && before.contains(&entry) {
                    let proof = patch::proof(&catalog, &catalog.table(relation), &field.column, is_inc)?;
                    demote(&patch.name, |code, message| Problem::new(code, message).with_proof(&proof))?;
                }
            }
        }
        // Dropping an index can make a field accepted, and tells of no table.
        perform!(
            "INSERT INTO ship.dependencies SELECT 'table', $1, indexrelid, false FROM pg_index
             WHERE indexrelid = ANY ($2) ON CONFLICT DO NOTHING",
            relation,
            catalog.relations()
        );
        if accepted != before {
            perform!("UPDATE ship.synced SET accepted = $2 WHERE relation = $1", relation, accepted);
        }
    }
    Ok(())
}

/// Remembers what a dropped index has made accepted, before the review forgets that the table had it.
pub fn follow_dropped_indexes(relation: Oid) {
    let has_lost = holds(select!(
        "SELECT to_json(true) FROM ship.dependencies WHERE (subject, purpose) = ($1, 'table') AND owner IS NULL
           AND ship.owner_of(object) IS NULL AND NOT EXISTS (SELECT FROM pg_type WHERE oid = object) LIMIT 1",
        relation
    ));
    if has_lost {
        // The end of the review reports a demotion.
        check_patches(vec![relation]).ok();
    }
}

/// Verifies a declaration, and returns the tables that it writes. If it names no kind, this
/// remembers the provable one, so as to tell when DDL weakens it.
pub fn check_mutation(catalog: &Catalog, declaration: &Declaration) -> Outcome<Vec<Oid>> {
    let proved = Proved::of(catalog, declaration)?.verified()?;
    let (name, kind) = (declaration.name.as_str(), proved.kind());
    if declaration.option::<String>("kind").is_none() && proved.previous != Some(kind) {
        if proved.previous.is_some_and(|previous| previous < kind) {
            demote(name, |code, message| proved.explain(code, message))?;
        }
        perform!(
            "UPDATE ship.functions SET options = options || jsonb_build_object('proved', $2)
             WHERE (purpose, name) = ('mutation', $1)",
            name,
            kind.name()
        );
    }
    Ok(proved.targets())
}
