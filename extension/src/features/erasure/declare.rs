//! `ship.pii`, its inverse, and `ship.shred`.

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgLogLevel, PgSqlErrorCode, pg_extern};
use shiprel::value::Type;

use super::actions::Action;
use super::protect::protect;
use super::subject::Subject;
use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::declare::arguments::{named, required, synced_table};
use crate::declare::declaring::exclusively;
use crate::declare::review::scope::Review;
use crate::features::retention::declare::unheld_table;
use crate::features::retention::steps;
use crate::hooks;
use crate::log::{self, stored};
use crate::pg::problem::{Outcome, Problem, or_raise};
use crate::pg::select::{change, holds, perform, select};
use crate::pg::session::reading_catalog;
use crate::pg::statement::Statement;

#[pg_extern(sql = false)]
fn pii(table: Option<Oid>, column: Option<&str>, subject: Option<&str>) {
    let table = or_raise(synced_table(table));
    let (column, subject) = (named(&table, column, "column"), named(&table, subject, "subject"));
    declare_pii(&table, &column, &subject);
    hooks::features().for_each(|feature| feature.pii_changed(&table, &column));
}

pub fn declare_pii(table: &Table, column: &str, subject: &str) {
    let relation = table.oid.0;
    exclusively(|| {
        if holds(select!(
            "SELECT to_json($2 = ANY (columns)) FROM ship.subjects WHERE (relation, subject) = ($1::regclass, $3)",
            relation,
            column,
            subject
        )) {
            return Ok(());
        }
        // SAFETY: a plain read of the transaction's state.
        if unsafe { pg_sys::XactIsoLevel } > pg_sys::XACT_READ_COMMITTED as i32 {
            return Err(Problem::new(
                PgSqlErrorCode::ERRCODE_INVALID_TRANSACTION_STATE,
                "ship.pii needs READ COMMITTED",
            )
            .detail("It encrypts what is already in the log, and this transaction may not see all of that."));
        }
        // A writer that is under way would log the column in the clear.
        let lock = format!("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", table.sql);
        reading_catalog(|| Statement::new(&lock, Vec::new()).count(&[]));
        steps::lock();
        undeclare_pii(relation, column);
        perform!(
            "INSERT INTO ship.subjects (relation, subject, columns) VALUES ($1, $2, ARRAY[$3])
             ON CONFLICT (relation, subject) DO UPDATE SET columns = subjects.columns || $3",
            relation,
            subject,
            column
        );
        Review::of(Vec::new()).with_table(relation).with_constrained(vec![relation]).run()?;
        log::redeclared();
        advise(table, subject);
        stored::each(0, i64::MAX, protect);
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn drop_pii(table: Option<Oid>, column: Option<&str>) {
    let table = or_raise(synced_table(table));
    let column = named(&table, column, "column");
    exclusively(|| {
        if !undeclare_pii(table.oid.0, &column) {
            pgrx::notice!("column \"{column}\" of table \"{}\" is not PII, skipping", table.name);
        }
        hooks::features().for_each(|feature| feature.pii_changed(&table, &column));
        log::redeclared();
        Ok(())
    });
}

#[pg_extern(sql = false)]
fn shred(table: Option<Oid>, subject: Option<&str>) {
    let (table, given) = (or_raise(unheld_table(table)), required(subject, "subject"));
    let subjects: Vec<(i32, Option<String>)> = select!(
        "SELECT json_build_array(id, coalesce(ship.subject_number(kind, $2)::text, ship.subject_uuid(kind, $2)::text,
           CASE kind WHEN 'S' THEN $2 END))
         FROM ship.subject_columns WHERE relation = $1",
        table.oid.0,
        given
    );
    let subjects: Vec<_> =
        subjects.into_iter().filter_map(|(subjects, name)| Some(Subject { subjects, name: name? })).collect();
    if subjects.is_empty() {
        let message = format!("table \"{}\" has no subject that could have this value", table.name);
        Problem::new(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message)
            .hint("The view ship.pii_columns has each table's subject columns.")
            .raise();
    }
    for Subject { subjects, name } in &subjects {
        hooks::features().for_each(|feature| feature.before_shred(*subjects, name));
    }
    subjects.into_iter().map(Action::Shred).for_each(Action::defer);
}

/// Whether the table's columns can play the parts that `ship.pii` gave them.
pub fn check(catalog: &Catalog, table: &Table) -> Outcome<()> {
    let declared: Vec<(String, Vec<String>)> = select!(
        "SELECT json_build_array(subject, columns) FROM ship.subjects WHERE relation = $1 AND columns <> '{}'",
        table.oid.0
    );
    let refuse = |message: String, hint: &str| {
        Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_COLUMN_DEFINITION, message).hint(hint))
    };
    for (subject, columns) in declared {
        if let Some(column) = columns.iter().find(|column| table.key.contains(column)) {
            let message = format!("PII column \"{column}\" of table \"{}\" is part of the primary key", table.name);
            return refuse(
                message,
                "The log finds rows by their key. Give the table one that tells nothing, such as a uuid.",
            );
        }
        let ty =
            table.attribute(&subject).ok().filter(|_| table.syncs(&subject)).map(|column| catalog.column(column).ty);
        if !matches!(ty, Some(Type::Uuid | Type::SmallInt | Type::Int | Type::BigInt | Type::Text(_))) {
            let message = format!(
                "subject \"{subject}\" of table \"{}\" must be a uuid, an integer or text, and sync",
                table.name
            );
            return refuse(message, "Name another subject in ship.pii, or run ship.drop_pii first.");
        }
    }
    Ok(())
}

/// Returns whether the column was PII. What the transaction has written so far is still sealed.
pub fn undeclare_pii(relation: Oid, column: &str) -> bool {
    log::flush();
    let was_declared = holds(change!(
        "UPDATE ship.subjects SET columns = array_remove(columns, $2) WHERE relation = $1 AND $2 = ANY (columns)
         RETURNING to_json(true)",
        relation,
        column
    ));
    perform!(
        "DELETE FROM ship.subjects WHERE relation = $1 AND columns = '{}'
           AND NOT EXISTS (SELECT FROM ship.secrets WHERE secrets.subjects = subjects.id)",
        relation
    );
    was_declared
}

fn advise(table: &Table, subject: &str) {
    let column = table.named(subject);
    if !table.leading_columns().contains(&column.name) {
        Problem::new(PgSqlErrorCode::ERRCODE_WARNING, format!("no index serves subject \"{subject}\""))
            .detail("Each delete will read the whole table, to tell whether it took the subject's last row.")
            .hint(format!("Run CREATE INDEX ON {} ({}).", table.sql, column.sql))
            .report(PgLogLevel::WARNING);
    }
}
