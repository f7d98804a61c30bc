//! What a live query needs to be a room: one row, and a composite type for its peers' states.

use pgrx::PgSqlErrorCode;
use shiprel::manifest::Room;

use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

/// Nothing, unless the query was declared with `ship.presence`.
pub fn of(catalog: &Catalog, declaration: &Declaration, is_one: bool) -> Outcome<Option<Room>> {
    let Some((schema, name)) = declaration.option::<(String, String)>("state") else { return Ok(None) };
    if !is_one {
        unsupported!("it returns a set, and a room is one row"; "Leave SETOF out, and select the row by its key.");
    }
    let found: Vec<(Id, Id)> = select!(
        "SELECT json_build_array(type.oid, typrelid) FROM pg_type type
         JOIN pg_namespace space ON space.oid = typnamespace JOIN pg_class ON pg_class.oid = typrelid
         WHERE (nspname, typname, relkind) = ($1::name, $2::name, 'c')",
        schema.as_str(),
        name.as_str()
    );
    let Some(&(Id(type_oid), Id(relation))) = found.first() else {
        let message = format!("there is no composite type \"{name}\" in schema \"{schema}\" for its state");
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_WRONG_OBJECT_TYPE, message)
            .hint("Give ship.presence a type made by CREATE TYPE ... AS (...), or run ship.drop_presence first."));
    };
    catalog.type_entry(type_oid);
    catalog.depend_on(relation);
    let fields: Vec<(String, Id, i32)> = select!(
        "SELECT json_build_array(attname, atttypid, atttypmod) FROM pg_attribute
         WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        relation
    );
    let state = fields.into_iter().map(|(name, ty, modifier)| (name, catalog.type_of(ty.0, modifier))).collect();
    Ok(Some(Room { query: declaration.name.clone(), state }))
}
