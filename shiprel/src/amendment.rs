//! Brings a grant up to date with a few changed members of its sets, at a cost that the others do not raise.
//!
//! One column **ties** a scope's rows to their parents. A commit that adds, moves or removes a parent puts that
//! value of a set in **doubt**. Postgres follows the doubts down to the tie, and grants only the rows under them.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::commit::{Change, Effects};
use crate::rpc::{Grant, Scope};
use crate::{Row, Value};

/// With more values of one set in doubt, all of the grant is.
pub const MAX_DOUBTS: usize = 1000;

/// Stands for one set of one plan, so that a plan which has changed knows none of the old names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SetName(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Doubts {
    /// The values that may have come into each set, or left it.
    Values(BTreeMap<SetName, BTreeSet<Value>>),
    /// All of the grant.
    Total,
}

impl Doubts {
    pub const NONE: Self = Self::Values(BTreeMap::new());

    /// What these commits put in doubt. Nothing, if they may have changed the scope's rows without saying how.
    pub fn raised<'a>(grant: &Grant, commits: impl Iterator<Item = &'a Effects> + Clone) -> Option<Self> {
        let is_untold =
            |effects: &Effects| effects.redeclared || effects.is_reset(grant.scope.shape, &grant.scope.filter);
        (!commits.clone().any(is_untold)).then(|| values_in_doubt(grant, commits).map_or(Self::Total, Self::Values))
    }

    pub fn cover(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Total, _) => true,
            (_, Self::Total) => false,
            (Self::Values(ours), Self::Values(theirs)) => {
                theirs.iter().all(|(set, values)| ours.get(set).is_some_and(|ours| ours.is_superset(values)))
            }
        }
    }
}

fn values_in_doubt<'a>(
    grant: &Grant,
    commits: impl Iterator<Item = &'a Effects>,
) -> Option<BTreeMap<SetName, BTreeSet<Value>>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for effects in commits {
        for wire in &grant.tripwires {
            (!effects.is_reset(wire.shape, &wire.guard)).then_some(())?;
            for change in effects.changes.iter().filter(|change| change.trips(wire)) {
                let (set, cell) = wire.yields?;
                for value in change.images().map(|row| &row[cell]).filter(|value| !value.is_null()) {
                    let values = all.entry(set).or_default();
                    values.insert(value.clone());
                    (values.len() <= MAX_DOUBTS).then_some(())?;
                }
            }
        }
    }
    Some(all)
}

/// It comes with a grant that speaks only of the rows whose `tie` is one of `values`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Amendment {
    pub tie: usize,
    pub values: BTreeSet<Value>,
    /// All those rows, whoever may read them, with every cell of the shape. As with facts, the scopes decide.
    pub rows: Vec<Row>,
}

impl Amendment {
    /// `old`, but for what `part` says. The old tripwires stay, since they guard all the other rows.
    pub fn apply(&self, old: &Grant, part: Grant) -> Grant {
        let filter = old.scope.filter.amended(self.tie, &self.values, &part.scope.filter);
        let added = part.tripwires.into_iter().filter(|wire| !old.tripwires.contains(wire)).collect::<Vec<_>>();
        let wear = 1 + added.iter().map(|wire| wire.guard.size()).sum::<usize>() + part.scope.filter.size();
        let slack = if filter.is_ragged() { 0 } else { old.slack.saturating_sub(wear) };
        let is_same = filter == old.scope.filter;
        let scope = if is_same { old.scope.clone() } else { Arc::new(Scope { filter, ..Scope::clone(&part.scope) }) };
        Grant {
            scope,
            tripwires: [&old.tripwires[..], &added].concat(),
            slack,
            answers: Vec::new(),
            room: None,
            reads_claims: old.reads_claims,
        }
    }

    /// Each row that may differ, from before `commits` under `old` to after them under `new`. No version between
    /// the two is among them, since it may have been written while the caller could not read it.
    pub fn changes<'a>(&self, [old, new]: [&Scope; 2], commits: impl IntoIterator<Item = &'a Effects>) -> Vec<Change> {
        let key = |row: &'_ Row| new.key.iter().map(|&cell| row[cell].clone()).collect::<Row>();
        let is_relevant = |change: &&Change| {
            let is_watched = |row: &Row| self.values.contains(&row[self.tie]) || old.filter.matches(row);
            change.shape == new.shape && change.images().any(is_watched)
        };
        let mut ends: HashMap<Row, [Option<&Row>; 2]> = HashMap::new();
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
