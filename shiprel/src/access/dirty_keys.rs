//! Which values of a grant's sets some commits may have added or removed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Grant, SetName};
use crate::Value;
use crate::log::commit::Effects;

/// With more dirty values in one set, the whole grant is dirty.
pub const MAX_DIRTY_KEYS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DirtyKeys {
    /// The values that may have come into each set, or left it.
    Values(BTreeMap<SetName, BTreeSet<Value>>),
    /// All of the grant.
    Total,
}

impl DirtyKeys {
    pub const NONE: Self = Self::Values(BTreeMap::new());

    /// What these commits make dirty. Nothing, if they may have changed the scope's rows without saying how.
    pub fn raised<'a>(grant: &Grant, commits: impl Iterator<Item = &'a Effects> + Clone) -> Option<Self> {
        let is_untold =
            |effects: &Effects| effects.redeclared || effects.is_reset(grant.scope.shape, &grant.scope.filter);
        (!commits.clone().any(is_untold)).then(|| dirty_values(grant, commits).map_or(Self::Total, Self::Values))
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

fn dirty_values<'a>(
    grant: &Grant,
    commits: impl Iterator<Item = &'a Effects>,
) -> Option<BTreeMap<SetName, BTreeSet<Value>>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for effects in commits {
        for dependency in &grant.dependencies {
            (!effects.is_reset(dependency.shape, &dependency.guard)).then_some(())?;
            for change in effects.changes.iter().filter(|change| dependency.is_affected_by(change)) {
                let (set, cell) = dependency.yields?;
                for value in change.images().map(|row| &row[cell]).filter(|value| !value.is_null()) {
                    let values = all.entry(set).or_default();
                    values.insert(value.clone());
                    (values.len() <= MAX_DIRTY_KEYS).then_some(())?;
                }
            }
        }
    }
    Some(all)
}
