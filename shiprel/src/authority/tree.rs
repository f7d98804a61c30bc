//! What the triggers of `ship.tree` refuse and do.

use std::iter::successors;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::state::State;
use crate::{Row, Value};

/// The columns of a tree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tree {
    pub key: usize,
    pub parent: usize,
    pub scope: Option<usize>,
    pub trash: Option<usize>,
}

impl Tree {
    /// The constraint that these rows break, if they are no tree.
    pub(super) fn flaw(self, rows: &[Rc<Row>]) -> Option<&'static str> {
        let parent = |row: &Row| rows.iter().find(|other| other[self.key] == row[self.parent]);
        rows.iter().find_map(|row| {
            let strays = self.scope.zip(parent(row)).is_some_and(|(scope, parent)| parent[scope] != row[scope]);
            let loops = successors(Some(row), |row| parent(row)).nth(rows.len()).is_some();
            loops.then_some("cycle").or(strays.then_some("scope"))
        })
    }

    /// The children that follow a row into the trash or out of it, or that a purge sets free, each with its next version.
    pub(super) fn followers(self, state: &State, at: usize, old: &Row, new: Option<&Row>) -> Vec<(Rc<Row>, Row)> {
        let Some(trash) = self.trash else { return Vec::new() };
        let (marked, column, value) = match new {
            Some(new) if new[trash].is_null() != old[trash].is_null() => (&old[trash], trash, &new[trash]),
            None if !old[trash].is_null() => (&Value::Null, self.parent, &Value::Null),
            _ => return Vec::new(),
        };
        let children = state.tables[at].iter().filter(|row| row[self.parent] == old[self.key] && row[trash] == *marked);
        let follow = |child: &Rc<Row>| {
            let mut next = child.to_vec();
            next[column] = value.clone();
            (child.clone(), next)
        };
        children.map(follow).collect()
    }
}
