//! What a share link must not give: the trash, and the links of other rows.

use pgrx::pg_sys::Oid;
use pgrx::{PgLogLevel, PgSqlErrorCode};

use crate::catalog::Catalog;
use crate::catalog::roles::readers;
use crate::compile::access;
use crate::log;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{change, holds, select};

const WHY: &str = "A share link to a row of another table reaches this one, and its holder would learn these links.";
const REMEDY: &str = "Give it to members with a function that is declared with ship.query.";

/// Hides both, if a link reaches the table.
pub fn follow(relation: Oid) {
    let is_under_link = is_under_link(relation);
    let withheld: Vec<(String, String)> = change!(
        "SELECT json_build_array(ship.withhold_token($1), $1::regclass::text) WHERE $2",
        relation,
        is_under_link
    );
    for (column, table) in &withheld {
        let message = format!("column \"{column}\" of table {table} stays on the server");
        let notice = Problem::new(PgSqlErrorCode::ERRCODE_SUCCESSFUL_COMPLETION, message);
        notice.detail(WHY).hint(REMEDY).report(PgLogLevel::NOTICE);
    }
    let has_new_policy = holds(change!(
        "SELECT to_json(ship.write_trash_policy($1, $2 OR EXISTS (SELECT FROM ship.shares($1))))",
        relation,
        is_under_link
    ));
    if has_new_policy || !withheld.is_empty() {
        log::redeclared();
    }
}

/// Refuses a declaration that lists, for clients to have, a column that [`follow`] would withhold.
pub fn check_listed(relation: Oid, listed: Vec<String>) -> Outcome<()> {
    let tokens: Vec<String> = select!(
        "SELECT to_json(own_column) FROM ship.shorthands WHERE (relation, kind) = ($1, 'token') AND own_column = ANY ($2)",
        relation,
        listed
    );
    let Some(column) = tokens.first().filter(|_| is_under_link(relation)) else { return Ok(()) };
    Err(Problem::new(
        PgSqlErrorCode::ERRCODE_INVALID_COLUMN_DEFINITION,
        format!("column \"{column}\" must stay on the server"),
    )
    .detail(WHY)
    .hint(format!("Leave it out of columns and writable. {REMEDY}")))
}

/// Whether the table has something to hide, and policies that ask about another table that has links. Those may be the
/// user's own, which a signed-in holder passes too.
fn is_under_link(relation: Oid) -> bool {
    let linked = oids(select!(
        "SELECT to_json(relation::oid) FROM ship.shorthands WHERE kind = 'token' AND relation <> $1 AND EXISTS (
           SELECT FROM ship.synced WHERE relation = $1 AND (
             soft_delete IS NOT NULL OR EXISTS (SELECT FROM ship.shorthands WHERE (relation, kind) = ($1, 'token'))))",
        relation
    ));
    let catalog = Catalog::default();
    let reads_linked = |role: Oid| {
        access::compile(&catalog, &catalog.table(relation), role)
            .is_ok_and(|access| access.watches().any(|watch| linked.contains(&watch.relation.0.into())))
    };
    !linked.is_empty() && readers(relation).iter().any(|reader| reads_linked(reader.role.0))
}
