//! Which deletes and updates were the work of a foreign key.

use rustc_hash::FxHashMap;

use crate::Value;
use crate::history::{Action, Image};
use crate::log::mark::{RowId, TableId};

/// Rows that are deleted together.
pub struct Deleted<'a> {
    rows: &'a [Image],
    /// For each list of columns that a foreign key points to, the row that has each of their values.
    targets: FxHashMap<(TableId, Vec<String>), FxHashMap<Vec<Value>, RowId>>,
}

impl<'a> Deleted<'a> {
    pub fn new(rows: &'a [Image]) -> Self {
        Self { rows, targets: FxHashMap::default() }
    }

    pub fn cascades_to(&mut self, child: &Image) -> bool {
        self.actions_on(child).iter().any(|action| action.is_cascade)
    }

    /// The foreign keys by which the deletion of another of these rows reaches `child`.
    pub fn actions_on<'c>(&mut self, child: &'c Image) -> Vec<&'c Action> {
        let reaches = |Action { columns, parent, parent_columns, .. }: &&Action| {
            let targets = self.targets.entry((*parent, parent_columns.clone())).or_insert_with(|| {
                let parents = self.rows.iter().filter(|row| row.table().id == *parent);
                parents.map(|row| (row.values(parent_columns).cloned().collect(), row.id())).collect()
            });
            let values: Vec<_> = child.values(columns).cloned().collect();
            !values.iter().any(Value::is_null) && targets.get(&values).is_some_and(|target| *target != child.id())
        };
        child.table().actions.iter().filter(reaches).collect()
    }
}
