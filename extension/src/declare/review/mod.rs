//! Checks declarations against the catalog as it is now, and stores what they depend on.

pub mod demotion;
pub mod links;
pub mod recheck;
pub mod scope;
mod strategy;

use pgrx::PgLogLevel;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashSet;
use shiprel::log::fact::{Fact, ShapeId, is_transient};

use self::scope::Review;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::compile::function::call::Callable;
use crate::compile::mutation::migration::Migration;
use crate::compile::query::live::Live;
use crate::compile::table::{self, Needs};
use crate::pg::catch::in_subtransaction;
use crate::pg::oid::{Id, oids};
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{change, holds, perform, select};
use crate::{hooks, log};

/// The purpose under which a synced table's dependencies are stored.
const TABLE: &str = "table";

impl Review {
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
        let purpose = |key: String| serde_json::from_value(key.into()).expect("ship.functions checks its purposes");
        let functions = functions.into_iter().map(|(key, Id(function))| (purpose(key), function));
        let (live, others): (Vec<_>, Vec<_>) = functions.partition(|(purpose, _)| *purpose == Purpose::Live);
        for (purpose, function) in live {
            let needed = self.attempt(|| check_function(purpose, function))?;
            self.captured.extend(needed.into_iter().flatten());
        }
        recheck::note(&self);
        for relation in listed(&self.captured) {
            changed |= self.attempt(|| Ok(settle(relation)))?.unwrap_or(false);
        }
        for (purpose, function) in others {
            self.attempt(|| check_function(purpose, function))?;
        }
        let altered = [&self.objects, &self.constrained, &self.tables].map(listed).concat();
        self.attempt(|| demotion::check_patches(altered))?;
        Ok(changed)
    }

    fn attempt<T>(&self, check: impl FnOnce() -> Outcome<T>) -> Outcome<Option<T>> {
        if !self.is_lenient {
            return check().map(Some);
        }
        Ok(contained(check).map_err(|problem| problem.report(PgLogLevel::WARNING)).ok())
    }
}

/// Runs a review that DDL calls for. `forces_resync` says that subscribers must resync, whatever it finds.
pub fn publish(review: Review, forces_resync: bool) -> Outcome<()> {
    let hint = "Undo the declaration first, with ship.unsync, ship.drop_live or ship.drop_mutation.";
    if review.run().map_err(|problem| problem.hint(hint))? || forces_resync {
        log::redeclared();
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

/// For arming, where what fails gets a warning and the rest goes on.
pub fn or_warn(step: impl FnOnce() -> Outcome<()>) {
    contained(step).unwrap_or_else(|problem| problem.report(PgLogLevel::WARNING));
}

/// Returns the tables that must be captured for this one.
fn check_table(relation: Oid) -> Outcome<Vec<Oid>> {
    let catalog = Catalog::default();
    links::follow(relation);
    // This keeps the table's vouches true, and has a change to their functions review the table again.
    for function in oids(change!("SELECT to_json(ship.follow_triggers($1))", relation)) {
        catalog.function(function);
    }
    demotion::follow_dropped_indexes(relation);
    let is_synced = holds(select!("SELECT to_json(true) FROM ship.synced WHERE relation = $1", relation));
    let needs = is_synced.then(|| table::needs(&catalog, &catalog.table(relation))).transpose();
    store_dependencies(TABLE, relation, &catalog, Vec::new());
    let needs = needs?.unwrap_or_default();
    hooks::features().try_for_each(|feature| feature.settle_table(&catalog, relation, is_synced))?;
    Ok(store_needs(relation, needs))
}

/// Returns the tables that `reader` needs, or needed until now.
fn store_needs(reader: Oid, needs: Needs) -> Vec<Oid> {
    let read: Vec<_> = needs.keys().copied().map(Oid::from).collect();
    let released = oids(change!(
        "DELETE FROM ship.needs WHERE reader = $1 AND relation <> ALL ($2) RETURNING to_json(relation)",
        reader,
        read.clone()
    ));
    for (read, columns) in needs {
        perform!(
            "INSERT INTO ship.needs SELECT $1, $2, $3
             WHERE NOT EXISTS (SELECT FROM ship.needs WHERE (reader, relation, columns) = ($1, $2, $3))
             ON CONFLICT (reader, relation) DO UPDATE SET columns = excluded.columns",
            reader,
            Oid::from(read),
            Vec::from_iter(columns)
        );
    }
    [read, released].concat()
}

/// Checks a function whose declaration has changed, and captures what it now reads.
pub fn review_function(purpose: Purpose, function: Oid) -> Outcome<()> {
    let captured = check_function(purpose, function)?.into_iter().collect();
    listed(&captured).into_iter().for_each(|relation| _ = settle(relation));
    recheck::note(&Review { captured, ..Review::default() });
    Ok(())
}

/// Returns the tables whose capture may have to change for it.
fn check_function(purpose: Purpose, function: Oid) -> Outcome<Vec<Oid>> {
    recheck::note(&Review::default().with_constrained(vec![function]));
    let names: Vec<Option<String>> = change!("SELECT to_json(ship.follow_function($1, $2))", purpose.key(), function);
    let (catalog, mut needs) = (Catalog::default(), Needs::new());
    let compile = |name: String| {
        let declaration = Declaration::find(purpose, &name)?;
        Ok(match purpose {
            Purpose::Live => {
                let live = Live::of(&catalog, &declaration)?;
                needs = live.needs(&catalog)?;
                strategy::follow(&declaration, &live);
                live.tables()
            }
            Purpose::Query => Callable::of(&catalog, &declaration).map(|_| Vec::new())?,
            Purpose::Migrate => Migration::of(&catalog, &declaration).map(|_| Vec::new())?,
            Purpose::Mutation => demotion::check_mutation(&catalog, &declaration)?,
        })
    };
    let targets: Outcome<_> = names.into_iter().flatten().next().map_or(Ok(Vec::new()), compile);
    store_dependencies(purpose.key(), function, &catalog, targets.clone().unwrap_or_default());
    targets.map(|_| if purpose == Purpose::Live { store_needs(function, needs) } else { Vec::new() })
}

/// It leaves a row that is right alone, since a lock on it would hold up other migrations.
fn store_dependencies(purpose: &str, subject: Oid, catalog: &Catalog, targets: Vec<Oid>) {
    perform!(
        "WITH stale AS (DELETE FROM ship.dependencies WHERE (subject, purpose) = ($2, $1) AND object <> ALL ($3))
         INSERT INTO ship.dependencies
         SELECT $1, $2, object, object = ANY ($4), CASE WHEN $1 IN ($5, 'live') THEN ship.owner_of(object) END FROM unnest($3) object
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

/// Checks all that depends on a table, one of whose declarations has changed.
pub fn review_table(relation: Oid) -> Outcome<()> {
    Review::of(vec![relation]).run()?;
    log::redeclared();
    Ok(())
}
