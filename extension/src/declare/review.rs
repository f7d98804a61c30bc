//! Checks declarations against the catalog as it is now, and stores what they depend on.

use pgrx::PgLogLevel;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashSet;
use shiprel::log::fact::{Fact, ShapeId, is_transient};

use super::{mutations, recheck};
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
#[derive(Default)]
pub struct Review {
    objects: FxHashSet<Oid>,
    /// Objects that have changed only in what a write to them can be refused for.
    constrained: FxHashSet<Oid>,
    tables: FxHashSet<Oid>,
    /// Tables whose capture may have to change.
    captured: FxHashSet<Oid>,
    /// A declaration that no longer holds gets a warning, and the rest go on.
    is_lenient: bool,
}

impl Review {
    pub fn of(objects: Vec<Oid>) -> Self {
        Self { objects: objects.into_iter().collect(), ..Self::default() }
    }

    pub fn with_constrained(self, constrained: Vec<Oid>) -> Self {
        Self { constrained: constrained.into_iter().collect(), ..self }
    }

    /// Also checks a table that may not have been checked before.
    pub fn with_table(mut self, table: Oid) -> Self {
        self.tables.insert(table);
        self
    }

    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// Also checks all that `other` does.
    pub fn extend(&mut self, other: &Self) {
        self.objects.extend(&other.objects);
        self.constrained.extend(&other.constrained);
        self.tables.extend(&other.tables);
        self.captured.extend(&other.captured);
    }

    /// Returns whether any table's policies, shape or triggers had to change.
    pub fn run(mut self) -> Outcome<bool> {
        let children = oids(change!("SELECT to_json(ship.follow_parents($1)::oid)", listed(&self.objects)));
        let mut changed = !children.is_empty();
        self.objects.extend(children);
        let (tables, functions): (Vec<(String, Id)>, Vec<_>) = select!(
            "SELECT json_build_array(purpose, subject) FROM (
               SELECT purpose, subject FROM ship.dependencies WHERE object = ANY ($1)
               UNION SELECT purpose, subject FROM ship.dependencies WHERE object = ANY ($4) AND purpose <> $3
               UNION SELECT $3, unnest($2)) due ORDER BY subject",
            listed(&self.objects),
            listed(&self.tables),
            TABLE,
            listed(&self.constrained)
        )
        .into_iter()
        .partition(|(purpose, _)| purpose == TABLE);

        for (_, Id(table)) in tables {
            self.captured.extend(oids(select!(
                "SELECT to_json(object) FROM ship.dependencies JOIN pg_class ON oid = object
                 WHERE (subject, purpose) = ($1, $2) AND relkind IN ('r', 'p')
                 UNION ALL SELECT to_json(relation) FROM ship.needs WHERE reader = $1",
                table,
                TABLE
            )));
            let needed = self.attempt(|| check_table(table))?.unwrap_or_default();
            self.captured.extend(needed.into_iter().chain([table]));
        }
        recheck::note(&self);
        for relation in listed(&self.captured) {
            changed |= self.attempt(|| Ok(settle(relation)))?.unwrap_or(false);
        }
        for (purpose, Id(function)) in functions {
            let purpose = serde_json::from_value(purpose.into()).expect("ship.functions checks its purposes");
            self.attempt(|| check_function(purpose, function))?;
        }
        let altered = [&self.objects, &self.constrained, &self.tables].map(listed).concat();
        self.attempt(|| mutations::check_patches(altered))?;
        Ok(changed)
    }

    fn attempt<T>(&self, check: impl FnOnce() -> Outcome<T>) -> Outcome<Option<T>> {
        if !self.is_lenient {
            return check().map(Some);
        }
        Ok(contained(check).map_err(|problem| problem.report(PgLogLevel::WARNING)).ok())
    }
}

/// Runs a review that DDL calls for. `is_loud` says that subscribers must join again, whatever it finds.
pub fn publish(review: Review, is_loud: bool) -> Outcome<()> {
    let hint = "Undo the declaration first, with ship.unsync, ship.drop_live or ship.drop_mutation.";
    if review.run().map_err(|problem| problem.hint(hint))? || is_loud {
        cache::redeclared();
    }
    Ok(())
}

/// In one order, so that two migrations lock tables in the same one.
fn listed(objects: &FxHashSet<Oid>) -> Vec<Oid> {
    let mut listed = Vec::from_iter(objects.iter().copied());
    listed.sort_by_key(|oid| u32::from(*oid));
    listed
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
    super::tables::follow(&catalog, relation);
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
    let read: Vec<_> = needs.keys().copied().map(Oid::from).collect();
    perform!("DELETE FROM ship.needs WHERE reader = $1 AND relation <> ALL ($2)", relation, read.clone());
    for (read, columns) in needs {
        perform!(
            "INSERT INTO ship.needs SELECT $1, $2, $3
             WHERE NOT EXISTS (SELECT FROM ship.needs WHERE (reader, relation, columns) = ($1, $2, $3))
             ON CONFLICT (reader, relation) DO UPDATE SET columns = excluded.columns",
            relation,
            Oid::from(read),
            Vec::from_iter(columns)
        );
    }
    Ok(read)
}

pub fn check_function(purpose: Purpose, function: Oid) -> Outcome<()> {
    recheck::note(&Review::default().with_constrained(vec![function]));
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

/// It leaves a row that is right alone, since a lock on it would hold up other migrations.
fn store_dependencies(purpose: &str, subject: Oid, catalog: &Catalog, targets: Vec<Oid>) {
    perform!(
        "WITH stale AS (DELETE FROM ship.dependencies WHERE (subject, purpose) = ($2, $1) AND object <> ALL ($3))
         INSERT INTO ship.dependencies
         SELECT $1, $2, object, object = ANY ($4), CASE WHEN $1 = $5 THEN ship.owner_of(object) END FROM unnest($3) object
         EXCEPT SELECT purpose, subject, object, is_target, owner FROM ship.dependencies WHERE (subject, purpose) = ($2, $1)
         ON CONFLICT (subject, purpose, object) DO UPDATE SET is_target = excluded.is_target, owner = excluded.owner",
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
