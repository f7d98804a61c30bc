//! What the triggers of `ship.tree` refuse and do.

use std::iter::successors;
use std::rc::Rc;

use shiprel::model::Tree;
use shiprel::{Row, Value};

use super::state::State;

/// The constraint that these rows break, if they are no tree.
pub fn flaw(tree: Tree, rows: &[Rc<Row>]) -> Option<&'static str> {
    let parent = |row: &Row| rows.iter().find(|other| other[tree.key] == row[tree.parent]);
    rows.iter().find_map(|row| {
        let strays = tree.scope.zip(parent(row)).is_some_and(|(scope, parent)| parent[scope] != row[scope]);
        let loops = successors(Some(row), |row| parent(row)).nth(rows.len()).is_some();
        loops.then_some("cycle").or(strays.then_some("scope"))
    })
}

/// Whether an update puts a live row under a trashed one.
pub fn enters_trash(tree: Tree, rows: &[Rc<Row>], old: &Row, new: &Row) -> bool {
    let is_trashed = |row: &Row| tree.trash.is_some_and(|trash| !row[trash].is_null());
    let is_parent = |row: &Row| row[tree.key] == new[tree.parent];
    new[tree.parent] != old[tree.parent] && !is_trashed(new) && rows.iter().any(|row| is_parent(row) && is_trashed(row))
}

/// The children that follow a row into the trash or out of it, or that a purge sets free, each with its next version.
pub fn followers(tree: Tree, state: &State, at: usize, old: &Row, new: Option<&Row>) -> Vec<(Rc<Row>, Row)> {
    let Some(trash) = tree.trash else { return Vec::new() };
    let (marked, column, value) = match new {
        Some(new) if new[trash] != old[trash] => (&old[trash], trash, &new[trash]),
        None if !old[trash].is_null() => (&Value::Null, tree.parent, &Value::Null),
        _ => return Vec::new(),
    };
    let children = state.tables[at].iter().filter(|row| row[tree.parent] == old[tree.key] && row[trash] == *marked);
    let follow = |child: &Rc<Row>| {
        let mut next = child.to_vec();
        next[column] = value.clone();
        (child.clone(), next)
    };
    children.map(follow).collect()
}
