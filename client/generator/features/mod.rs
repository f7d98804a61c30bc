//! The members that a client has only if its database declares them, such as `db.tree`.

mod helper;
mod history;
mod presence;
mod properties;
mod templates;
mod text;
pub mod trees;

use shiprel::Manifest;

use self::helper::Helper;
use crate::error::Error;
use crate::syntax::{import, name, object, object_type, property};
use crate::tables::Tables;

/// One member of the client.
pub struct Part {
    pub name: &'static str,
    /// What `schema.js` imports for it: a name, and its module in the runtime.
    pub imports: &'static [(&'static str, &'static str)],
    /// The module of the runtime that has its types. `index.d.ts` exports them, and knows it by the part's name.
    pub types: Option<&'static str>,
    pub helpers: Vec<Helper>,
}

pub fn all(manifest: &Manifest, tables: &Tables) -> Result<Vec<Part>, Error> {
    let trees = tables.iter().filter_map(|table| Some((table, table.table.tree.as_ref()?)));
    let trees = trees.map(|(table, tree)| trees::helper(table, tree).map_err(|problem| problem.within(&table.label)));
    let bags =
        manifest.bags.iter().map(|bag| properties::helper(manifest, tables, bag).map_err(|it| it.within(&bag.name)));
    let forks = (manifest.templates.iter())
        .map(|each| templates::helper(manifest, tables, each).map_err(|problem| problem.within(&each.name)));
    let histories = manifest
        .histories
        .iter()
        .map(|name| history::helper(tables, name).map_err(|problem| problem.within(&name.name)));
    let rooms = manifest
        .rooms
        .iter()
        .filter(|room| !text::has_room(manifest, room))
        .filter_map(|each| presence::helper(manifest, each));
    let mut parts = vec![
        Part {
            name: "tree",
            imports: &[("tree", "features/trees/advice"), ("outline", "features/trees/helpers")],
            types: Some("features/trees/api"),
            helpers: trees.collect::<Result<_, _>>()?,
        },
        Part {
            name: "properties",
            imports: &[("properties", "features/properties/helpers")],
            types: Some("features/properties/api"),
            helpers: bags.collect::<Result<_, _>>()?,
        },
        Part {
            name: "fork",
            imports: &[("template", "features/templates/fork")],
            types: None,
            helpers: forks.collect::<Result<_, _>>()?,
        },
        Part {
            name: "past",
            imports: &[("past", "features/history/row-history")],
            types: Some("features/history/api"),
            helpers: histories.collect::<Result<_, _>>()?,
        },
        Part {
            name: "presence",
            imports: &[("rooms", "features/presence/room")],
            types: Some("features/presence/api"),
            helpers: rooms.collect(),
        },
        Part {
            name: "text",
            imports: &[("documents", "features/text/open-documents")],
            types: Some("features/text/api"),
            helpers: text::helpers(manifest, tables)?,
        },
    ];
    parts.retain(|part| !part.helpers.is_empty());
    Ok(parts)
}

/// What `schema.js` has before its tables, and after all else.
pub fn code(parts: &[Part]) -> (String, String) {
    let imports = parts.iter().flat_map(|part| part.imports);
    let imports = imports.map(|(name, module)| import(name, module)).collect();
    let member = |part: &Part| {
        let helpers = part.helpers.iter().map(|helper| property(&helper.name, &helper.code));
        property(part.name, &format!("(core, db) => ({})", object(helpers)))
    };
    (imports, format!("\nexport const parts = {};\n", object(parts.iter().map(member))))
}

/// The statements that `index.d.ts` needs, and the type of the members.
pub fn declarations(parts: &[Part]) -> (String, String) {
    let statements = |part: &Part| {
        let (name, path) = (part.name, format!("\"./runtime/{}.js\"", part.types?));
        Some(format!("import type * as {name} from {path};\nexport type * from {path};\n"))
    };
    let member = |part: &Part| {
        let helpers = part.helpers.iter().map(|helper| format!("readonly {}: {}", name(&helper.name), helper.ty));
        format!("readonly {}: {}", part.name, object_type(helpers))
    };
    (parts.iter().filter_map(statements).collect(), object_type(parts.iter().map(member)))
}
