//! Collaborative text: Postgres orders each document's edits, under the lock of its row.
//!
//! An edit is one small row of a sidecar table. The column follows when typing pauses, and an `UPDATE` of it is one
//! more edit. No row of the sidecar holds text that has been deleted.

mod column;
mod diff;
mod document;
mod edit;
mod scrub;
mod sidecar;
mod update;
mod upkeep;

use pgrx::pg_sys::Oid;
use pgrx::{PgSqlErrorCode, extension_sql_file, pg_extern};

pub use self::document::MAX_LENGTH;
pub use self::edit::apply;
pub use self::sidecar::Sidecar;
pub use self::upkeep::shred;
use crate::compile::patterns::Pattern;
use crate::compile::select::select;
use crate::pg::error::raise;

extension_sql_file!("../../../sql/text.sql", name = "text", requires = ["patterns"]);

#[pg_extern(sql = false)]
fn read_text(table: Oid, column: &str, key: &str) -> Option<String> {
    let column: Vec<String> = select!("SELECT to_json(ship.column_named($1, $2))", table, column);
    let Some(pattern) = Pattern::of_text(table, &column[0]) else {
        let message = format!("column \"{}\" is not collaborative", column[0]);
        raise(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message, Some("Declare it with ship.collab."))
    };
    let sidecar = Sidecar::named(&pattern.name);
    let key = sidecar.key(key);
    // Both in the caller's snapshot, so that nothing shows that was typed after he lost access.
    sidecar.is_readable(key).then(|| sidecar.read_text(key))
}
