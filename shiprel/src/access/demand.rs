//! Which values of each set matter to one subscription.
//!
//! A query on one project does not care which other projects its user can read. So only that value of the set is
//! read and watched, and a resync costs the same in a tenant of any size.

use std::collections::BTreeSet;

use super::{Set, uses};
use crate::expr::SetId;
use crate::{Expr, Value};

/// For each set, the values whose membership matters, or nothing if any may.
#[derive(Clone)]
pub struct Demand(Vec<Option<BTreeSet<Value>>>);

impl Demand {
    /// A set that reads the query's arguments says which rows it wants, so all of that matters.
    pub fn new(sets: &[Set]) -> Self {
        Self(sets.iter().map(|set| (!set.reads_arguments).then(BTreeSet::new)).collect())
    }

    pub fn of(&self, set: SetId) -> Option<&BTreeSet<Value>> {
        self.0[set].as_ref()
    }

    /// Whether none of the set's values matters.
    pub fn ignores(&self, set: SetId) -> bool {
        self.of(set).is_some_and(BTreeSet::is_empty)
    }

    /// Notes that it matters whether `rule` is true of some rows. `pins` lists what those can have in a column.
    pub fn add(&mut self, rule: &Expr, pins: &impl Fn(&str) -> Option<BTreeSet<Value>>) {
        for (set, column) in uses(rule) {
            let Some(values) = &mut self.0[set] else { continue };
            match column.and_then(pins) {
                Some(pins) => values.extend(pins.into_iter().filter(|value| !value.is_null())),
                None => self.0[set] = None,
            }
        }
    }
}
