//! Checks declarations against the catalog as it is now, and stores what they depend on.

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgLogLevel, pg_extern};
use shiprel::fact::{Fact, ShapeId, is_transient};

use super::{exclusively, mutations};
use crate::compile::call::Callable;
use crate::compile::catalog::Catalog;
use crate::compile::live::Live;
use crate::compile::migration::Migration;
use crate::compile::problem::{Outcome, Problem};
use crate::compile::select::{Id, change, holds, oids, perform, select};
use crate::compile::signature::{Declaration, Purpose};
use crate::compile::table;
use crate::pg::error::in_subtransaction;
use crate::{cache, log};

/// The purpose under which a synced table's dependencies are stored.
const TABLE: &str = "table";

/// One pass over the declarations that depend on some objects.
pub struct Review {
    objects: Vec<Oid>,
    /// Objects that have changed only in what a write to them can be refused for.
    constrained: Vec<Oid>,
    tables: Vec<Oid>,
    /// A declaration that no longer holds gets a warning, and the rest go on.
    is_lenient: bool,
}

impl Review {
    pub fn of(objects: Vec<Oid>) -> Self {
        Self { objects, constrained: Vec::new(), tables: Vec::new(), is_lenient: false }
    }

    pub fn with_constrained(self, constrained: Vec<Oid>) -> Self {
        Self { constrained, ..self }
    }

    /// Also checks a table that may not have been checked before.
    pub fn with_table(mut self, table: Oid) -> Self {
        self.tables.push(table);
        self
    }

    /// Returns whether any table's policies, shape or triggers had to change.
    pub fn run(mut self) -> Outcome<bool> {
        let children = oids(change!("SELECT to_json(ship.follow_parents($1)::oid)", self.objects.clone()));
        let mut changed = !children.is_empty();
        self.objects.extend(children);
        let (tables, functions): (Vec<(String, Id)>, Vec<_>) = select!(
            "SELECT json_build_array(purpose, subject) FROM (
               SELECT purpose, subject FROM ship.dependencies WHERE object = ANY ($1)
               UNION SELECT purpose, subject FROM ship.dependencies WHERE object = ANY ($4) AND purpose <> $3
               UNION SELECT $3, unnest($2)) due ORDER BY subject",
            self.objects.clone(),
            self.tables.clone(),
            TABLE,
            self.constrained.clone()
        )
        .into_iter()
        .partition(|(purpose, _)| purpose == TABLE);

        let mut captured = Vec::new();
        for (_, Id(table)) in tables {
            captured.extend(oids(select!(
                "SELECT to_json(object) FROM ship.dependencies JOIN pg_class ON oid = object
                 WHERE (subject, purpose) = ($1, $2) AND relkind IN ('r', 'p')
                 UNION ALL SELECT to_json(relation) FROM ship.needs WHERE reader = $1",
                table,
                TABLE
            )));
            captured.push(table);
            captured.extend(self.attempt(|| check_table(table))?.unwrap_or_default());
        }
        captured.sort_by_key(|oid| u32::from(*oid));
        captured.dedup();
        for relation in captured {
            changed |= self.attempt(|| Ok(settle(relation)))?.unwrap_or(false);
        }
        for (purpose, Id(function)) in functions {
            let purpose = serde_json::from_value(purpose.into()).expect("ship.functions checks its purposes");
            self.attempt(|| check_function(purpose, function))?;
        }
        Ok(changed)
    }

    fn attempt<T>(&self, check: impl FnOnce() -> Outcome<T>) -> Outcome<Option<T>> {
        if !self.is_lenient {
            return check().map(Some);
        }
        Ok(contained(check).map_err(|problem| problem.report(PgLogLevel::WARNING)).ok())
    }
}

/// Turns an error that Postgres raises about a declaration into a problem, so that others can still be checked.
pub fn contained<T>(check: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    match in_subtransaction(check) {
        Ok(outcome) => outcome,
        Err(failure) if is_transient(&failure.sqlstate) => failure.caught.rethrow(),
        Err(failure) => Err(Problem::unsupported(failure.message)),
    }
}

/// Returns the tables that must be captured for this one.
fn check_table(relation: Oid) -> Outcome<Vec<Oid>> {
    let catalog = Catalog::default();
    let is_synced = holds(select!("SELECT to_json(true) FROM ship.synced WHERE relation = $1", relation));
    let needs = is_synced.then(|| table::needs(&catalog, &catalog.table(relation))).transpose();
    store_dependencies(TABLE, relation, &catalog, Vec::new());
    let needs = needs?.unwrap_or_default();
    if is_synced {
        super::pii::check(&catalog, &catalog.table(relation))?;
    }
    if !is_synced {
        perform!("DELETE FROM ship.hierarchies WHERE relation = $1", relation);
        perform!("DELETE FROM ship.patterns WHERE relation = $1", relation);
    }
    perform!("SELECT ship.settle_tree($1)", relation);
    perform!("SELECT ship.settle_text_triggers($1)", relation);
    perform!("DELETE FROM ship.needs WHERE reader = $1", relation);
    for (read, columns) in &needs {
        let columns: Vec<_> = columns.iter().cloned().collect();
        perform!("INSERT INTO ship.needs VALUES ($1, $2, $3)", relation, Oid::from(*read), columns);
    }
    Ok(needs.into_keys().map(Oid::from).collect())
}

pub fn check_function(purpose: Purpose, function: Oid) -> Outcome<()> {
    let names: Vec<Option<String>> = change!("SELECT to_json(ship.follow_function($1, $2))", purpose.key(), function);
    let catalog = Catalog::default();
    let compile = |name: String| {
        let declaration = Declaration::find(purpose, &name)?;
        Ok(match purpose {
            Purpose::Live => Live::of(&catalog, &declaration)?.tables(),
            Purpose::Query => Callable::of(&catalog, &declaration).map(|_| Vec::new())?,
            Purpose::Migrate => Migration::of(&catalog, &declaration).map(|_| Vec::new())?,
            Purpose::Mutation => mutations::check(&catalog, &declaration)?,
        })
    };
    let targets: Outcome<_> = names.into_iter().flatten().next().map_or(Ok(Vec::new()), compile);
    store_dependencies(purpose.key(), function, &catalog, targets.clone().unwrap_or_default());
    targets.map(drop)
}

fn store_dependencies(purpose: &str, subject: Oid, catalog: &Catalog, targets: Vec<Oid>) {
    perform!(
        "WITH stale AS (DELETE FROM ship.dependencies WHERE (subject, purpose) = ($2, $1) AND object <> ALL ($3))
         INSERT INTO ship.dependencies SELECT DISTINCT $1, $2, object, object = ANY ($4),
           CASE WHEN $1 = $5 THEN ship.owner_of(object) END FROM unnest($3) object
         ON CONFLICT (subject, purpose, object) DO UPDATE SET is_target = excluded.is_target, owner = excluded.owner
         WHERE (dependencies.is_target, dependencies.owner) IS DISTINCT FROM (excluded.is_target, excluded.owner)",
        purpose,
        subject,
        catalog.objects(),
        targets,
        TABLE
    );
}

fn settle(relation: Oid) -> bool {
    let outcome: Vec<(bool, Option<ShapeId>)> =
        change!("SELECT json_build_array(changed, reset) FROM ship.settle($1)", relation);
    outcome.iter().filter_map(|(_, reset)| *reset).for_each(|shape| log::record(&Fact::Reset(shape)));
    outcome.iter().any(|(changed, _)| *changed)
}

#[pg_extern(sql = false)]
fn arm() {
    ensure_armed();
}

/// Takes no lock and writes nothing if the declarations are armed already.
pub fn ensure_armed() {
    if needs_arming() {
        exclusively(|| Ok(()));
    }
}

/// Whether there are declarations that came from a dump, or from another cluster.
fn needs_arming() -> bool {
    !is_armed() && holds(select!("SELECT to_json(EXISTS (TABLE ship.synced) OR EXISTS (TABLE ship.functions))"))
}

pub fn is_armed() -> bool {
    holds(select!("SELECT to_json(system_identifier = $1) FROM ship.armed", system_identifier()))
}

/// Derives everything from the dumped tables again. The caller holds the lock.
pub fn arm_if_needed() {
    if is_armed() {
        return;
    }
    perform!("SELECT ship.start_over($1)", system_identifier());
    let everything = oids(select!("SELECT to_json(object) FROM ship.dependencies"));
    let review = Review { is_lenient: true, ..Review::of(everything) };
    if review.run().unwrap_or(true) {
        cache::redeclared();
    }
}

fn system_identifier() -> i64 {
    // SAFETY: a plain read of the control file's copy in shared memory.
    unsafe { pg_sys::GetSystemIdentifier() }.cast_signed()
}
