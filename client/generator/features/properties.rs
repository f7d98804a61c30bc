//! `db.properties`.

use shiprel::Manifest;
use shiprel::manifest::Bag;

use super::helper::{Helper, key_type};
use crate::error::Problem;
use crate::syntax::{call, member, object, property, string};
use crate::tables::{Tables, column};
use crate::types;

pub fn helper(manifest: &Manifest, tables: &Tables, bag: &Bag) -> Result<Helper, Problem> {
    let (owner, name) = (tables.get(&bag.table)?, bag.part("properties_in"));
    let query = manifest.queries.iter().find(|query| query.name == name);
    let Some((query, options)) = query.and_then(|query| Some((query, query.includes.first()?))) else {
        return Err(Problem::UnknownTable(bag.part("options")));
    };
    let definitions = tables.get(&query.table)?;
    let described = object([
        property("name", &string(&bag.name)),
        property("properties", &member("tables", &definitions.label)),
        property("options", &member("tables", &tables.get(&options.table)?.label)),
    ]);
    let scope = types::in_argument(&column(definitions.table, "scope_id")?.ty);
    Ok(Helper {
        name: owner.label.clone(),
        code: call("properties", ["core".to_owned(), "db".to_owned(), described]),
        ty: format!(
            "properties.Properties<{}, {scope}, ReturnType<Queries[{}]>>",
            key_type(owner.table)?,
            string(&name)
        ),
    })
}
