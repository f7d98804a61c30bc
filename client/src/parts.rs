//! The members that a client has only if its database declares them, such as `db.tree`.

use shiprel::Manifest;
use shiprel::manifest::{Bag, Mutation, Room, Table, TableName, Tree};
use shiprel::value::Type;

use crate::declarations::signature;
use crate::syntax::{call, member, name, object, object_type, property, string};
use crate::tables::{Labelled, Tables, column};
use crate::{Error, Problem, collabs, templates, types};

/// One member of the client.
pub struct Part {
    pub name: &'static str,
    /// What `schema.js` imports for it: a name, and its module in the runtime.
    pub imports: &'static [(&'static str, &'static str)],
    /// The module of the runtime that has its types. `index.d.ts` exports them, and knows it by the part's name.
    pub types: Option<&'static str>,
    pub helpers: Vec<Helper>,
}

/// One member of a part.
pub struct Helper {
    pub name: String,
    /// An expression over `core` and `db`.
    pub code: String,
    pub ty: String,
}

pub fn all(manifest: &Manifest, tables: &Tables) -> Result<Vec<Part>, Error> {
    let trees = tables.iter().filter_map(|table| Some((table, table.table.tree.as_ref()?)));
    let trees = trees.map(|(table, tree)| outline(table, tree).map_err(|problem| problem.within(&table.label)));
    let bags = manifest.bags.iter().map(|bag| properties(manifest, tables, bag).map_err(|it| it.within(&bag.name)));
    let forks = (manifest.templates.iter())
        .map(|each| templates::helper(manifest, tables, each).map_err(|problem| problem.within(&each.name)));
    let pasts = manifest.histories.iter().map(|name| past(tables, name).map_err(|problem| problem.within(&name.name)));
    let rooms =
        manifest.rooms.iter().filter(|room| !collabs::has_room(manifest, room)).filter_map(|each| room(manifest, each));
    let mut parts = vec![
        Part {
            name: "tree",
            imports: &[("tree", "tree-advice"), ("outline", "trees")],
            types: Some("tree-api"),
            helpers: trees.collect::<Result<_, _>>()?,
        },
        Part {
            name: "properties",
            imports: &[("properties", "properties")],
            types: Some("property-api"),
            helpers: bags.collect::<Result<_, _>>()?,
        },
        Part {
            name: "fork",
            imports: &[("template", "templates")],
            types: None,
            helpers: forks.collect::<Result<_, _>>()?,
        },
        Part {
            name: "past",
            imports: &[("past", "past")],
            types: Some("past-api"),
            helpers: pasts.collect::<Result<_, _>>()?,
        },
        Part {
            name: "presence",
            imports: &[("rooms", "presence/room")],
            types: Some("presence/api"),
            helpers: rooms.collect(),
        },
        Part {
            name: "text",
            imports: &[("documents", "collab/desk")],
            types: Some("collab/api"),
            helpers: collabs::helpers(manifest, tables)?,
        },
    ];
    parts.retain(|part| !part.helpers.is_empty());
    Ok(parts)
}

/// What `schema.js` has before its tables, and after all else.
pub fn code(parts: &[Part]) -> (String, String) {
    let imports = parts.iter().flat_map(|part| part.imports);
    let imports =
        imports.map(|(name, module)| format!("import {{ {name} }} from \"./runtime/{module}.js\";\n")).collect();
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

/// The columns of a tree, as the runtime takes them.
pub fn hierarchy(Tree { parent, sort, scope }: &Tree) -> String {
    let columns = [("parent", Some(parent)), ("sort", sort.as_ref()), ("scope", scope.as_ref())];
    object(columns.into_iter().filter_map(|(part, column)| Some(property(part, &string(column?)))))
}

/// The one tree into which a call can insert whole branches, and be accepted.
pub fn rooted(mutation: &Mutation, tables: &Tables) -> Option<String> {
    let written = mutation.ops.iter().filter_map(|op| tables.get(op.table()).ok());
    let mut trees = written.filter(|written| written.table.tree.is_some()).map(|written| &written.label);
    let first = trees.next().filter(|_| mutation.is_accepted_when_rooted)?;
    trees.all(|other| other == first).then(|| property("rooted", &member("tables", first)))
}

fn outline(Labelled { label, table }: &Labelled, tree: &Tree) -> Result<Helper, Problem> {
    let interface = if tree.sort.is_some() { "SortedTree" } else { "Tree" };
    Ok(Helper {
        name: label.clone(),
        code: call("outline", ["core".to_owned(), member("tables", label), hierarchy(tree)]),
        ty: format!("tree.{interface}<Entries[{}], {}>", string(label), key_type(table)?),
    })
}

fn properties(manifest: &Manifest, tables: &Tables, bag: &Bag) -> Result<Helper, Problem> {
    let (owner, name) = (tables.get(&bag.table)?, bag.part("properties_in"));
    let query = manifest.queries.iter().find(|query| query.name == name);
    let Some((query, options)) = query.and_then(|query| Some((query, query.includes.first()?))) else {
        return Err(Problem::UnknownTable(bag.part("options")));
    };
    let definitions = tables.get(&query.table)?;
    let described = object([
        property("name", &string(&bag.name)),
        property("label", &string(&definitions.label)),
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

fn past(tables: &Tables, name: &TableName) -> Result<Helper, Problem> {
    let Labelled { label, table } = tables.get(name)?;
    let named = object([property("schema", &string(&name.schema)), property("name", &string(&name.name))]);
    let key = match &table.key[..] {
        [_] => key_type(table)?,
        all => format!(
            "Pick<Rows[{}], {}>",
            string(label),
            all.iter().map(|it| string(it)).collect::<Vec<_>>().join(" | ")
        ),
    };
    Ok(Helper {
        name: label.clone(),
        code: call("past", ["core".to_owned(), member("tables", label), named]),
        ty: format!("past.RowHistory<Rows[{}], {key}>", string(label)),
    })
}

fn room(manifest: &Manifest, Room { query, state }: &Room) -> Option<Helper> {
    let params = &manifest.queries.iter().find(|each| each.name == *query)?.params;
    let fields = object(state.iter().map(|(field, ty)| property(field, &types::runtime(ty))));
    let typed = |spell: fn(&Type) -> String| {
        object_type(state.iter().map(|(field, ty)| format!("readonly {}: {} | null", name(field), spell(ty))))
    };
    let room = format!("presence.Room<{}, {}>", typed(types::in_row), typed(types::in_argument));
    Some(Helper {
        name: query.clone(),
        code: call("rooms", ["core".to_owned(), string(query), format!("{}.params", member("queries", query)), fields]),
        ty: signature(params, None, &room),
    })
}

fn key_type(table: &Table) -> Result<String, Problem> {
    Ok(types::in_row(&column(table, &table.key[0])?.ty))
}
