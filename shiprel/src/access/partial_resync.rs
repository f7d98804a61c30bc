//! Brings a grant up to date with a few changed members of its sets, at a cost that the others do not raise.
//!
//! One column, the link column, points from a scope's rows to their parents. A commit that adds, moves or removes a
//! parent makes that key dirty. Postgres follows the dirty keys down to the link column, and grants only the rows under them.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;
use serde::{Deserialize, Serialize};

use super::{Delivery, Grant, Scope};
use crate::log::commit::{Change, Effects};
use crate::{Row, Value};

/// It comes with a grant that speaks only of the rows whose `link_column` is one of `values`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartialResync {
    pub link_column: usize,
    pub values: BTreeSet<Value>,
    /// All those rows, whoever may read them, with every cell of the shape. As with facts, the scopes decide.
    pub rows: Vec<Row>,
}

impl PartialResync {
    /// `old`, but for what `part` says. The old dependencies stay, since they guard all the other rows.
    pub fn apply(&self, old: &Grant, part: Grant) -> Grant {
        let filter = old.scope.filter.spliced(self.link_column, &self.values, &part.scope.filter);
        let added = part
            .dependencies
            .into_iter()
            .filter(|dependency| !old.dependencies.contains(dependency))
            .collect::<Vec<_>>();
        let wear = 1 + added.iter().map(|dependency| dependency.guard.size()).sum::<usize>() + part.scope.filter.size();
        let slack = if filter.has_too_many_terms() { 0 } else { old.slack.saturating_sub(wear) };
        let is_same = filter == old.scope.filter;
        let scope = if is_same { old.scope.clone() } else { Arc::new(Scope { filter, ..Scope::clone(&part.scope) }) };
        Grant {
            scope,
            dependencies: [&old.dependencies[..], &added].concat(),
            slack,
            answers: Vec::new(),
            room: None,
            reads_claims: old.reads_claims,
            expires: old.expires.into_iter().chain(part.expires).min(),
            delivery: Delivery::Scope,
        }
    }

    /// Each row that may differ, from before `commits` under `old` to after them under `new`. No version between
    /// the two is among them, since it may have been written while the caller could not read it.
    pub fn changes<'a>(&self, [old, new]: [&Scope; 2], commits: impl IntoIterator<Item = &'a Effects>) -> Vec<Change> {
        let key = |row: &'_ Row| new.key.iter().map(|&cell| row[cell].clone()).collect::<Row>();
        let is_relevant = |change: &&Change| {
            let is_watched = |row: &Row| self.values.contains(&row[self.link_column]) || old.filter.matches(row);
            change.shape == new.shape && change.images().any(is_watched)
        };
        // In a fixed order, so that a simulation replays.
        let mut ends: IndexMap<Row, [Option<&Row>; 2]> = IndexMap::new();
        for effects in commits {
            let changes: Vec<_> = effects.changes.iter().filter(is_relevant).collect();
            for row in changes.iter().flat_map(|change| &change.old) {
                ends.entry(key(row)).or_insert([Some(row), None])[1] = None;
            }
            for row in changes.iter().flat_map(|change| &change.new) {
                ends.entry(key(row)).or_default()[1] = Some(row);
            }
        }
        for row in &self.rows {
            if let Entry::Vacant(untouched) = ends.entry(key(row)) {
                untouched.insert([Some(row); 2]);
            }
        }
        ends.into_values()
            .map(|[old, after]| Change { shape: new.shape, old: old.cloned(), new: after.cloned() })
            .collect()
    }
}
