//! A table that `ship.tree` declares: whether its columns can play their parts.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::value::Type;

use crate::catalog::Catalog;
use crate::catalog::table::{Attribute, Table};
use crate::catalog::types::{check_collation, integer_range};
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

/// The foreign key from a row to its parent.
#[derive(serde::Deserialize)]
pub struct ParentKey {
    pub name: String,
    pub is_deferrable: bool,
}

/// `None` if the table is not declared as a tree.
pub fn check(catalog: &Catalog, table: &Table) -> Outcome<Option<ParentKey>> {
    let Some(tree) = &table.tree else { return Ok(None) };
    let checked = || {
        let [key] = &table.key[..] else { unsupported!("its primary key has several columns"; "Use a uuid.") };
        if table.kind == 'p' {
            unsupported!("it is partitioned");
        }
        let mut seen = Vec::new();
        for name in [key, &tree.parent].into_iter().chain(&tree.scope).chain(&tree.sort) {
            if seen.contains(&name) {
                return Err(flaw(name, "has two parts", "Give key, parent, sort and scope a column each."));
            }
            seen.push(name);
            check_column(catalog, table, table.attribute(name)?, Some(name) == tree.sort.as_ref())?;
        }
        if table.named(&tree.parent).not_null {
            return Err(flaw(&tree.parent, "cannot be null", "A root has no parent, so drop the NOT NULL."));
        }
        parent_key(table, key, &tree.parent)
    };
    checked().map(Some).map_err(|problem| {
        let problem = problem.hint("Change the table, or undo the declaration with ship.drop_tree.");
        problem.within(format!("table \"{}\" cannot be a tree", table.name))
    })
}

fn check_column(catalog: &Catalog, table: &Table, column: &Attribute, is_sort: bool) -> Outcome<()> {
    let (name, ty) = (&column.name, catalog.type_of(column.type_oid.0, -1));
    if !table.syncs(name) {
        return Err(flaw(name, "does not sync", "List it in the columns of ship.sync."));
    }
    if let Type::Text(_) = ty {
        let collation: Vec<Id> = select!(
            "SELECT to_json(attcollation) FROM pg_attribute WHERE (attrelid, attname) = ($1, $2::name)",
            table.oid.0,
            name.as_str()
        );
        let collation = collation.first().map_or(Oid::INVALID, |found| found.0);
        return check_collation(collation, is_sort)
            .map_err(|problem| problem.within(format!("column \"{name}\" has the wrong collation")));
    }
    match () {
        () if is_sort => Err(flaw(name, "cannot hold sort keys", "Use text COLLATE \"C\", or leave sort out.")),
        () if ty == Type::Uuid || integer_range(&ty).is_some() => Ok(()),
        () => Err(flaw(name, &format!("has type {ty}"), "Use uuid, text or an integer type.")),
    }
}

fn parent_key(table: &Table, key: &str, parent: &str) -> Outcome<ParentKey> {
    let mut found: Vec<ParentKey> = select!(
        "SELECT json_build_object('name', conname, 'is_deferrable', condeferrable) FROM pg_constraint
         WHERE (conrelid, confrelid) = ($1, $1) AND (conkey, confkey) = (ARRAY[$2::int2], ARRAY[$3::int2])",
        table.oid.0,
        table.named(parent).number,
        table.named(key).number
    );
    found.pop().ok_or_else(|| {
        let (sql, column) = (&table.sql, &table.named(parent).sql);
        let hint = format!("Run ALTER TABLE {sql} ADD FOREIGN KEY ({column}) REFERENCES {sql} ON DELETE CASCADE.");
        flaw(parent, "has no foreign key to the table's own primary key", &hint)
    })
}

fn flaw(column: &str, trouble: &str, hint: &str) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_INVALID_COLUMN_DEFINITION, format!("column \"{column}\" {trouble}")).hint(hint)
}
