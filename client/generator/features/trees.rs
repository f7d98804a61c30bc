//! `db.tree`.

use shiprel::manifest::{Mutation, Table, Tree};

use super::helper::{Helper, key_type};
use crate::error::Problem;
use crate::syntax::{call, member, object, property, string};
use crate::tables::{Labelled, Tables};

pub fn helper(Labelled { label, table }: &Labelled, tree: &Tree) -> Result<Helper, Problem> {
    let interface = if tree.sort.is_some() { "SortedTree" } else { "Tree" };
    Ok(Helper {
        name: label.clone(),
        code: call("outline", ["core".to_owned(), member("tables", label), hierarchy(table, tree)]),
        ty: format!("tree.{interface}<Entries[{}], {}>", string(label), key_type(table)?),
    })
}

/// The columns of a tree, as the runtime takes them.
pub fn hierarchy(table: &Table, Tree { parent, sort, scope }: &Tree) -> String {
    let trash = table.soft_delete.as_ref();
    let columns = [("parent", Some(parent)), ("sort", sort.as_ref()), ("scope", scope.as_ref()), ("trash", trash)];
    object(columns.into_iter().filter_map(|(part, column)| Some(property(part, &string(column?)))))
}

/// The one tree into which a call can insert whole branches, and be accepted.
pub fn rooted(mutation: &Mutation, tables: &Tables) -> Option<String> {
    let written = mutation.ops.iter().filter_map(|op| tables.get(op.table()).ok());
    let mut trees = written.filter(|written| written.table.tree.is_some()).map(|written| &written.label);
    let first = trees.next().filter(|_| mutation.is_accepted_when_rooted)?;
    trees.all(|other| other == first).then(|| property("rooted", &member("tables", first)))
}
