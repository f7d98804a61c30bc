//! Collaborative text: Postgres orders each document's edits, under the lock of its row.
//!
//! An edit is one small row of a table of edits. The column follows when typing pauses, and an `UPDATE` of it is one
//! more edit. No row of that table holds text that has been deleted.

mod column;
mod declare;
mod diff;
mod document;
mod edit;
mod scrub;
pub mod store;
mod update;
mod upkeep;

use pgrx::pg_sys::Oid;
use pgrx::{PgSqlErrorCode, pg_extern};
use shiprel::Manifest;
use shiprel::manifest::Collab;
use shiprel::protocol::rpc::Call;

use self::store::DocumentStore;
use super::patterns;
use crate::catalog::Catalog;
use crate::catalog::pattern::{Kind, Pattern};
use crate::catalog::table::Table;
use crate::hooks::{BuiltinWrite, Feature};
use crate::pg::error::raise;
use crate::pg::problem::Outcome;
use crate::pg::select::{perform, select};

pub struct Text;

impl Feature for Text {
    fn check_table(&self, _catalog: &Catalog, table: &Table) -> Outcome<()> {
        Pattern::of(table.oid.0).iter().try_for_each(|pattern| {
            let checked = pattern.text_column().map_or(Ok(()), |column| declare::check_text(table, column));
            checked.map_err(|cause| pattern.broken(table, &cause))
        })
    }

    fn settle_table(&self, _catalog: &Catalog, relation: Oid, _is_synced: bool) -> Outcome<()> {
        perform!("SELECT ship.settle_text_triggers($1)", relation);
        Ok(())
    }

    fn describe_table(&self, _catalog: &Catalog, table: &Table, manifest: &mut Manifest) -> Outcome<()> {
        let collab =
            |pattern: Pattern| Collab { name: pattern.name, table: table.table_name(), column: pattern.given.concat() };
        manifest.collabs.extend(Pattern::of_kind(table.oid.0, Kind::Collab).map(collab));
        Ok(())
    }

    fn renew(&self) {
        patterns::renew(Kind::Collab, declare::convert);
    }

    fn builtin_write(&self, name: &str) -> Option<BuiltinWrite> {
        let run = |call: &Call, caller| {
            edit::apply(&call.args, caller);
            None
        };
        (name == shiprel::text::WRITE).then_some(BuiltinWrite { must_be_alone: false, run })
    }

    fn pii_changed(&self, table: &Table, column: &str) {
        declare::follow_pii(table, column);
    }

    fn before_shred(&self, subjects: i32, name: &str) {
        upkeep::shred(subjects, name);
    }
}

#[pg_extern(sql = false)]
fn read_text(table: Oid, column: &str, key: &str) -> Option<String> {
    let column: Vec<String> = select!("SELECT to_json(ship.column_named($1, $2))", table, column);
    let Some(pattern) = Pattern::of_text(table, &column[0]) else {
        let message = format!("column \"{}\" is not collaborative", column[0]);
        raise(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message, Some("Declare it with ship.collab."))
    };
    let store = DocumentStore::named(&pattern.name);
    let key = store.key(key);
    // Both in the caller's snapshot, so that nothing shows that was typed after they lost access.
    store.is_readable(key).then(|| store.read_text(key))
}
