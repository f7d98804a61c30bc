//! What declarations make in users' schemas: its rights, and bringing it up to date.

use pgrx::pg_sys::Oid;
use pgrx::{PgLogLevel, extension_sql_file};
use shiprel::manifest::Bag;

use crate::cache;
use crate::compile::catalog::Catalog;
use crate::compile::patterns::{Kind, Pattern, table_beside};
use crate::compile::problem::Outcome;
use crate::compile::select::{Id, change, holds, oids, perform, select};
use crate::compile::signature::Declaration;
use crate::declare::collab;
use crate::declare::review::contained;

extension_sql_file!("../../../../sql/generated.sql", name = "generated", requires = ["patterns"]);

/// Makes what an earlier version or a restore has left the same as what its declarations would make now. It is part of
/// arming, so what fails gets a warning.
pub fn renew() {
    let catalog_changes = cache::invalidations();
    let attempt = |step: &dyn Fn() -> Outcome<()>| {
        contained(step).unwrap_or_else(|problem| problem.report(PgLogLevel::WARNING));
    };
    for view in oids(select!("SELECT to_json(roster::oid) FROM ship.shorthands WHERE roster IS NOT NULL")) {
        attempt(&|| {
            perform!("SELECT ship.renew_memberships($1)", view);
            Ok(())
        });
    }
    let tables = oids(select!("SELECT to_json(oid) FROM pg_class WHERE oid IN (SELECT relation FROM ship.patterns)"));
    for pattern in tables.into_iter().flat_map(Pattern::of) {
        if pattern.kind == Kind::Collab {
            attempt(&|| collab::convert(&pattern));
        }
        attempt(&|| settle_rights(&pattern));
    }
    if holds(change!("SELECT to_json(ship.carry_vouches_over())")) || cache::invalidations() != catalog_changes {
        cache::redeclared();
    }
}

/// Gives a pattern's tables, functions and types the rights that they have in a database with no default privileges.
pub fn settle_rights(pattern: &Pattern) -> Outcome<()> {
    let catalog = Catalog::default();
    let table = catalog.table(pattern.relation.0);
    let bag = pattern.bag(&table);
    let declared = pattern.made_functions(&table).into_iter();
    let functions: Vec<_> =
        declared.filter_map(|(purpose, name)| Some(Declaration::find(purpose, &name).ok()?.function.0)).collect();
    let (tables, ty): (Vec<Oid>, _) = match pattern.kind {
        Kind::Collab => (pattern.sidecars.iter().map(|Id(table)| *table).collect(), Some("cursor")),
        Kind::Properties => (
            Bag::TABLES.iter().filter_map(|part| table_beside(&table, &bag.part(part))).collect(),
            Some("property_type"),
        ),
        Kind::Template => (Vec::new(), None),
    };
    // Parts are found by name, so one that is neither the declarer's nor the table owner's is somebody else's.
    let owners: Vec<_> =
        functions.first().map(|first| catalog.function(*first).owner.0).into_iter().chain([table.owner.0]).collect();
    for table in tables {
        perform!("SELECT ship.settle_grants($1) WHERE ship.owner_of($1) = ANY ($2)", table, owners.clone());
    }
    perform!(
        "WITH type AS (
           SELECT tableoid AS catalog, oid, typowner AS owner FROM pg_type
           WHERE typname = $3::name AND typnamespace = quote_ident($2)::regnamespace)
         SELECT to_json(ship.undo_default_privileges(catalog, oid)) FROM (
           TABLE type
           UNION ALL SELECT tableoid, oid, proowner FROM pg_proc WHERE oid = ANY ($1)
           UNION ALL SELECT tableoid, oid, proowner FROM pg_proc WHERE pronamespace = quote_ident($2)::regnamespace AND (
             (proname = $4::name AND proargtypes[1] IN (SELECT oid FROM type))
             OR (proname = $5::name AND prorettype = 'trigger'::regtype))
         ) made WHERE owner = ANY ($6)",
        functions,
        table.schema.as_str(),
        ty.map(|part| bag.part(part)),
        bag.part("convert"),
        (pattern.kind == Kind::Properties).then(|| bag.part("keep_type")),
        owners
    );
    Ok(())
}
