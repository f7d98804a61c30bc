//! The changes that would make a grant untrue.

use serde::{Deserialize, Serialize};

use crate::expr::Filter;
use crate::log::commit::Change;
use crate::log::fact::ShapeId;
use crate::view::Selection;

/// A [`Watch`](crate::access::Watch), bound for one identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dependency {
    pub shape: ShapeId,
    /// An update counts if it alters one of these. With no list, every update does.
    pub cells: Option<Vec<usize>>,
    pub guard: Filter,
    /// Present if a change makes only one value of one set dirty, which it has in this cell.
    pub yields: Option<(SetName, usize)>,
}

/// Stands for one set of one plan, so that a plan which has changed knows none of the old names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SetName(pub u64);

impl Dependency {
    /// The changes that can take a row into a selection or out of it: those to its own table, and then those to the
    /// table of each relation.
    pub fn on(selection: &Selection) -> Vec<Self> {
        let on = |rows: &Selection, link: Option<usize>| Self {
            shape: rows.shape,
            cells: Some(rows.cells().into_iter().chain(link).collect()),
            guard: rows.filter.loosened(),
            yields: None,
        };
        let related = selection.relations().into_iter().map(|relation| on(&relation.rows, Some(relation.theirs)));
        [on(selection, None)].into_iter().chain(related).collect()
    }

    pub fn is_affected_by(&self, change: &Change) -> bool {
        change.shape == self.shape
            && self.cells.as_ref().is_none_or(|cells| change.alters(cells.iter().copied()))
            && change.images().any(|row| self.guard.matches(row))
    }
}
