//! The rights on a pattern's tables, functions and types.

use pgrx::pg_sys::Oid;
use shiprel::manifest::Bag;

use super::parts::table_beside;
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::pattern::{Kind, Pattern};
use crate::pg::oid::Id;
use crate::pg::problem::Outcome;
use crate::pg::select::perform;

/// Gives a pattern's tables, functions and types the rights that they have in a database with no default privileges.
pub fn settle_rights(pattern: &Pattern) -> Outcome<()> {
    let catalog = Catalog::default();
    let table = catalog.table(pattern.relation.0);
    let bag = pattern.bag(&table);
    let declared = pattern.made_functions(&table).into_iter();
    let functions: Vec<_> =
        declared.filter_map(|(purpose, name)| Some(Declaration::find(purpose, &name).ok()?.function.0)).collect();
    let (tables, ty): (Vec<Oid>, _) = match pattern.kind {
        Kind::Collab => (pattern.text_tables.iter().map(|Id(table)| *table).collect(), Some("cursor")),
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
