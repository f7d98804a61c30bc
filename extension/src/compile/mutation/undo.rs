//! A mutation's undo policy: what was declared, and whether an inverse can be derived.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::manifest::{Op, Undo};
use shiprel::value::Type;

use super::ops::Write;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::catalog::table::Table;
use crate::compile::function::signature::parameters;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::select;

/// `writes` are its statements, as far as they are known.
pub fn policy(catalog: &Catalog, declaration: &Declaration, writes: &[Write]) -> Outcome<Undo> {
    let name = &declaration.name;
    if let Some(other) = declaration.option::<String>("undo_by") {
        let refusal = |problem: Problem| problem.within(format!("mutation \"{name}\" cannot be undone by \"{other}\""));
        return check_compensation(catalog, declaration, &other).map_err(refusal).map(|()| Undo::By(other));
    }
    match (declaration.option("is_undo_derived"), obstacle(catalog, declaration, writes)) {
        (Some(false), _) => Ok(Undo::None),
        (_, None) => Ok(Undo::Derived),
        (None, Some(why)) => Ok(Undo::Impossible(why)),
        (Some(true), Some(why)) => Err(invalid(format!("mutation \"{name}\" can have no derived undo"))
            .detail(why)
            .hint("Leave undo out, or name a compensating mutation.")),
    }
}

/// A table's `soft_delete` column, and the SQL of what an undo puts there, if its type has an evident choice.
pub fn trash_value<'a>(catalog: &Catalog, table: &'a Table) -> Option<(&'a str, &'static str)> {
    let column = table.attribute(table.soft_delete.as_ref()?).ok()?;
    match catalog.type_of(column.type_oid.0, -1) {
        Type::TimestampTz | Type::Timestamp | Type::Date => Some((&column.name, "pg_catalog.now()")),
        Type::Bool => Some((&column.name, "true")),
        _ => None,
    }
}

/// A table that does not sync, and that a delete from this one can change.
pub fn unsynced_dependent(table: Oid) -> Option<Oid> {
    oids(select!(
        "SELECT to_json(conrelid) FROM ship.referrers($1) WHERE confdeltype NOT IN ('a', 'r') AND conparentid = 0
           AND NOT EXISTS (SELECT FROM ship.synced WHERE relation = conrelid)
           AND conrelid NOT IN (SELECT sidecar FROM ship.sidecars) ORDER BY conrelid::regclass::text LIMIT 1",
        table
    ))
    .pop()
}

/// Why no inverse can be derived, as a sentence.
fn obstacle(catalog: &Catalog, declaration: &Declaration, writes: &[Write]) -> Option<String> {
    if catalog.function(declaration.function.0).is_definer {
        return Some("It is SECURITY DEFINER, and its inverse would run with the caller's rights.".to_owned());
    }
    if declaration.option("purges") == Some(true) {
        return Some("It purges.".to_owned());
    }
    writes.iter().find_map(|Write { table, ops }| match ops.first()? {
        Op::Delete { .. } => lost_by_delete(catalog, table.oid.0),
        Op::Insert { .. } if table.soft_delete.is_some() && trash_value(catalog, table).is_none() => {
            Some(format!("The soft_delete column of table \"{}\" is neither a time nor a boolean.", table.name))
        }
        op => op.fields().iter().find(|(column, _)| !table.syncs(column)).map(|(column, _)| loses(column, table)),
    })
}

fn lost_by_delete(catalog: &Catalog, table: Oid) -> Option<String> {
    let reached = oids(select!(
        "WITH RECURSIVE reached (relation) AS (
           SELECT $1 UNION SELECT conrelid FROM reached, ship.referrers(relation) WHERE confdeltype = 'c' AND conparentid = 0)
         SELECT to_json(relation) FROM reached WHERE relation NOT IN (SELECT sidecar FROM ship.sidecars)
         ORDER BY relation <> $1, relation::regclass::text",
        table
    ));
    reached.into_iter().map(|oid| catalog.table(oid)).filter(|table| table.synced.is_some()).find_map(|table| {
        let hidden = table.columns.iter().find(|column| !column.is_generated && !table.syncs(&column.name));
        hidden.map(|column| loses(&column.name, &table)).or_else(|| {
            let other = catalog.table(unsynced_dependent(table.oid.0)?);
            Some(format!("Its delete reaches table \"{}\", which does not sync.", other.name))
        })
    })
}

fn loses(column: &str, table: &Table) -> String {
    format!("It destroys the value of column \"{column}\" of table \"{}\", which does not sync.", table.name)
}

/// The other mutation is called with this one's arguments, by name.
fn check_compensation(catalog: &Catalog, declaration: &Declaration, other: &str) -> Outcome<()> {
    let inputs = |declaration: &Declaration| parameters(catalog, &catalog.function(declaration.function.0));
    let ((ours, _), (theirs, _)) = (inputs(declaration)?, inputs(&Declaration::find(Purpose::Mutation, other)?)?);
    for param in theirs {
        let flaw = match ours.iter().find(|own| own.name == param.name) {
            None if param.default.is_none() => "is no parameter of the first, and has no default",
            Some(own) if own.ty != param.ty => "has another type in the first",
            Some(own) if own.default.is_some() && own.default != param.default => "has another default in the first",
            _ => continue,
        };
        return Err(invalid(format!("parameter \"{}\" {flaw}", param.name))
            .hint("A compensating mutation is called with the arguments of the first call, by name."));
    }
    Ok(())
}

fn invalid(message: String) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message)
}
