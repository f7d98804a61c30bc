//! Whether a role has the privileges for what a live query reads.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;

use crate::catalog::roles;
use crate::compile::access::source::Source;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{holds, select};

/// Deltas do not pass through Postgres's own check of these.
pub fn check_privileges(name: &str, source: &Source, role: Oid) -> Outcome<()> {
    check_columns(name, source, None, role)
}

/// With no list of the columns that are `read`, all that sync are.
fn check_columns(name: &str, source: &Source, read: Option<Vec<String>>, role: Oid) -> Outcome<()> {
    let table = &source.table;
    // A grant to PUBLIC and a policy for PUBLIC were not written with anonymous visitors in mind.
    let is_closed_to_guest = holds(select!(
        "SELECT to_json($1 = 'ship_guest'::regrole AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = $2 AND $1 = ANY (polroles)))",
        role,
        table.oid.0
    ));
    if is_closed_to_guest {
        let message = format!("live query \"{name}\" is not open to share links");
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message));
    }
    let denied: Vec<String> = select!(
        "SELECT to_json(format('column \"%s\" of table \"%s\"', name, relname))
         FROM (
           SELECT relation, unnest(columns) FROM ship.synced WHERE relation = $2 AND $3 IS NULL
           UNION ALL SELECT $2, unnest($3)
           UNION ALL SELECT holder, text_column FROM ship.sidecars WHERE sidecar = $2
         ) read (relation, name) JOIN pg_class ON oid = relation
         WHERE NOT (has_column_privilege($1, oid, name, 'SELECT') AND has_schema_privilege($1, relnamespace, 'USAGE'))",
        role,
        table.oid.0,
        read
    );
    let Some(object) = denied.first() else {
        return source.related.iter().try_for_each(|other| {
            let read = other.rows.columns().into_iter().chain([other.theirs.as_str()]).map(str::to_owned).collect();
            check_columns(name, &other.rows, Some(read), role)
        });
    };
    // A client is told only the message, and whoever reads it there can fix this.
    let role = roles::role_name(role);
    let message = format!(
        "permission denied for live query \"{name}\": role \"{role}\" may not select {object}. \
         Grant it, or for a table with a shorthand grant the role ship_user"
    );
    Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message))
}
