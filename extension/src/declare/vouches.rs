//! `ship.vouch` and its inverse.

use pgrx::pg_sys::Oid;
use pgrx::{PgSqlErrorCode, pg_extern};

use super::arguments::{owned_table, required};
use super::declaring::exclusively;
use super::review::review_table;
use crate::catalog::table::Table;
use crate::pg::problem::{Outcome, Problem, or_raise, unsupported};
use crate::pg::select::{change, holds, perform, select};

#[pg_extern(sql = false)]
fn vouch(table: Option<Oid>, trigger: Option<&str>, in_advance: Option<bool>) {
    let table = or_raise(owned_table(required(table, "table")));
    let (relation, in_advance) = (table.oid.0, in_advance.unwrap_or(false));
    or_raise(table.synced_columns());
    exclusively(|| {
        let name = named(&table, required(trigger, "trigger"));
        check_trigger(&table, &name, in_advance)?;
        // A script that has just made the trigger means that one, and none after it.
        perform!(
            "INSERT INTO ship.vouched SELECT $1, $2, digest, $3 AND (NOT ship.is_new_trigger($1, $2) OR EXISTS (
               SELECT FROM ship.vouched WHERE (relation, name) = ($1::regclass, $2)))
             FROM ship.trigger_digest($1, $2) digest
             ON CONFLICT (relation, name) DO UPDATE SET (digest, in_advance) = (excluded.digest, excluded.in_advance)",
            relation,
            name,
            in_advance
        );
        review_table(relation)
    });
}

#[pg_extern(sql = false)]
fn drop_vouch(table: Option<Oid>, trigger: Option<&str>) {
    let table = or_raise(owned_table(required(table, "table")));
    exclusively(|| {
        let name = named(&table, required(trigger, "trigger"));
        if holds(change!(
            "DELETE FROM ship.vouched WHERE (relation, name) = ($1::regclass, $2) RETURNING to_json(true)",
            table.oid.0,
            name.as_str()
        )) {
            return review_table(table.oid.0);
        }
        pgrx::notice!("trigger \"{name}\" of table \"{}\" is not vouched for, skipping", table.name);
        Ok(())
    });
}

/// A trigger's name, given as it is stored or as SQL would spell it.
fn named(table: &Table, given: &str) -> String {
    let mut names: Vec<String> = select!(
        "SELECT to_json(CASE WHEN ship.trigger_digest($1, $2) IS NOT NULL THEN $2 ELSE ship.unquoted($2) END)",
        table.oid.0,
        given
    );
    names.remove(0)
}

fn check_trigger(table: &Table, name: &str, may_be_missing: bool) -> Outcome<()> {
    let are_constraints: Vec<bool> = select!(
        "SELECT to_json(tgconstraint <> 0) FROM ship.user_triggers
         WHERE tgrelid = ANY (ship.family($1)) AND tgname = $2::name",
        table.oid.0,
        name
    );
    if are_constraints.contains(&true) {
        unsupported!("trigger \"{name}\" is a constraint trigger, which is there to refuse writes");
    }
    if are_constraints.is_empty() && !may_be_missing {
        let message = format!("trigger \"{name}\" of table \"{}\" does not exist", table.name);
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, message)
            .hint("To vouch for one that is about to be created, add in_advance => true."));
    }
    Ok(())
}
