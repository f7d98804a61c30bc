//! What a view shows, with the arguments and the caller's access filled in.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::totals::TotalsPlan;
use super::{ContentHash, Key, Select, Selection, Verdict};
use crate::Value;
use crate::log::fact::ShapeId;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Plan {
    /// The query's own rows, and then each step of one `include` path. The client gets the rows of the last.
    Rows(Vec<Level>),
    Totals(TotalsPlan),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Level {
    /// The path of its step, unless it has the query's own rows.
    pub include: Option<String>,
    pub selection: Selection,
    /// A cell of the rows of the level before, and the cell here that must equal it.
    pub link: Option<(usize, usize)>,
    /// The cells that the query's includes link from, along any path. So the level is the same in all the query's plans.
    pub outgoing: Vec<usize>,
    /// The cells of the primary key.
    pub key: Vec<usize>,
    /// With a limit: the query's order, and then the cells of the key that it lacks. Otherwise it is empty.
    pub order: Vec<SortCell>,
    /// For each value of the link, or for all rows if there is no link.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortCell {
    pub cell: usize,
    pub descending: bool,
    pub nulls_first: bool,
    /// An enum sorts by the position of its label among these.
    pub labels: Option<Vec<String>>,
}

impl Plan {
    pub fn levels(&self) -> &[Level] {
        if let Self::Rows(levels) = self { levels } else { &[] }
    }

    /// Whether it is `other` with one more level, as the plan of an include is that of the step before.
    pub fn extends(&self, other: &Self) -> bool {
        self.levels().split_last().is_some_and(|(_, before)| !before.is_empty() && before == other.levels())
    }

    /// Those of its own rows, without their relations'.
    pub fn selections(&self) -> Vec<&Selection> {
        match self {
            Self::Rows(levels) => levels.iter().map(|level| &level.selection).collect(),
            Self::Totals(totals) => vec![&totals.selection],
        }
    }

    /// Those, and every selection under them.
    pub fn all_selections(&self) -> impl Iterator<Item = &Selection> {
        let with_related = |own| [own].into_iter().chain(Selection::relations(own).into_iter().map(|it| &it.rows));
        self.selections().into_iter().flat_map(with_related)
    }

    /// What its levels' filters make of a row. Call it only if the view has a [`content`](super::View::content).
    pub fn verdicts(&self, shape: ShapeId, row: &[Value]) -> impl Iterator<Item = Verdict> {
        let selections = self.levels().iter().map(|level| &level.selection);
        selections.filter(move |rows| rows.shape == shape).map(move |rows| rows.verdict(row))
    }

    /// The hash of all but its levels' filters, if verdicts tell all about those.
    pub(super) fn outline(&self) -> Option<ContentHash> {
        let Self::Rows(levels) = self else { return None };
        let outline = |Level { include, selection: rows, link, outgoing, key, order, limit }: &Level| {
            let outline = (include, rows.shape, &rows.related, link, outgoing, key, order, limit);
            rows.has_verdicts().then(|| ContentHash::of(outline))
        };
        levels.iter().map(outline).collect::<Option<Vec<_>>>().map(ContentHash::of)
    }

    pub fn size_bytes(&self) -> usize {
        match self {
            Self::Rows(levels) => levels.iter().map(|level| level.selection.size_bytes()).sum(),
            Self::Totals(totals) => totals.size_bytes(),
        }
    }
}

impl Level {
    pub fn key_of(&self, row: &[Value]) -> Key {
        self.key.iter().map(|&cell| row[cell].clone()).collect()
    }

    /// Null if the level has no link.
    pub fn link_of<'a>(&self, row: &'a [Value]) -> &'a Value {
        self.link.map_or(&Value::Null, |(_, cell)| &row[cell])
    }

    /// With fewer rows than the first number a group is refilled, and with more than the second it is cut.
    ///
    /// The spare rows make refills rare. A client fills the gap of a pending delete with one, and can tell from them
    /// whether there are more rows than it shows.
    pub fn bounds(&self) -> Option<(usize, usize)> {
        let limit = self.limit?;
        let spare = limit.isqrt().clamp(if self.link.is_some() { 2 } else { 4 }, 32);
        Some((limit.saturating_add((spare / 4).max(1)), limit.saturating_add(spare)))
    }

    /// Whether the two differ at most in the size of their limits.
    pub fn is_like(&self, other: &Self) -> bool {
        let Self { include, selection, link, outgoing, key, order, limit } = self;
        (include, selection, link, outgoing) == (&other.include, &other.selection, &other.link, &other.outgoing)
            && (key, order, limit.is_some()) == (&other.key, &other.order, other.limit.is_some())
    }

    pub(super) fn select(&self, parents: BTreeSet<Value>) -> Select {
        let parents = parents.into_iter().filter(|_| self.link.is_some()).collect();
        Select { include: self.include.clone(), parents, ..Select::default() }
    }
}
