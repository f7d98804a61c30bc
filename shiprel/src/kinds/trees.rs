//! The rules for a table that `ship.tree` declares. That a new parent can make a cycle is a rule for every
//! foreign key into its own table.

use super::invariant::{Invariant, Nature, Verb};
use super::judge::Judge;
use crate::manifest::Tree;

impl Judge<'_> {
    pub(super) fn tree(&mut self) {
        let (change, table) = (self.change, self.table);
        let Some(Tree { parent, scope, .. }) = &table.tree else { return };
        let trash = table.soft_delete.as_deref();
        match change.verb {
            Verb::Insert if scope.is_some() && !change.is_null(parent) && !self.follows_parent() => {
                self.object_unless_rooted("can put a row under a parent in another scope");
            }
            Verb::Insert => {}
            Verb::Update => {
                if let Some(scope) = scope.as_deref().filter(|scope| change.touches(scope)) {
                    self.object(Some(scope), "can leave a row in another scope than its parent or its children");
                }
                // The client checks this row at the call, but not the descendants that follow it.
                if let Some(trash) = trash.filter(|trash| change.touches(trash))
                    && let Some(check) = table.invariants.iter().find(|one| reads(one, trash) && one.columns.len() > 1)
                {
                    self.object(Some(trash), &format!("changes its descendants, which \"{}\" can refuse", check.name));
                }
            }
            Verb::Delete => {
                let can_refuse = |one: &&Invariant| match &one.nature {
                    Nature::Check { settled: false, .. } => true,
                    Nature::Trigger { on, is_vouched: false, .. } | Nature::Hook { on, .. } => {
                        on.contains(&Verb::Update)
                    }
                    _ => reads(one, parent),
                };
                if let Some(Invariant { name, .. }) = trash.and_then(|_| table.invariants.iter().find(can_refuse)) {
                    self.object(None, &format!("moves live children to the root, which \"{name}\" can refuse"));
                }
            }
        }
    }

    /// Whether `foreign` is the key from an inserted row to its parent in the tree.
    pub(super) fn is_parent_key(&self, foreign: &Invariant) -> bool {
        let is_parent = |tree: &Tree| foreign.columns == [tree.parent.as_str()];
        self.change.verb == Verb::Insert
            && matches!(foreign.nature, Nature::ForeignKey { is_tree: true, .. })
            && self.table.tree.as_ref().is_some_and(is_parent)
    }

    /// An objection that a call is free of if each parent that it names is a row that it has inserted.
    pub(super) fn object_unless_rooted(&mut self, trouble: &str) {
        let before = self.proof.reasons.len();
        self.object(None, trouble);
        self.proof.about_parents += self.proof.reasons.len() - before;
    }

    /// Whether an earlier op inserts the row's parent, and every earlier row is new and has this one's scope.
    fn follows_parent(&self) -> bool {
        let scope = self.table.tree.as_ref().and_then(|tree| tree.scope.as_deref()).unwrap_or_default();
        let own = self.change.value(scope).filter(|value| self.change.origin(value) == **value);
        let mut earlier = self.earlier.iter().filter(|earlier| earlier.table.id == self.table.id);
        own.is_some()
            && earlier
                .all(|earlier| earlier.verb == Verb::Insert && !earlier.is_upsert() && earlier.value(scope) == own)
            && self.table.foreign_keys().any(|foreign| self.is_parent_key(foreign) && self.has_new_parent(foreign))
    }
}

/// Whether a constraint on stored values reads the column.
fn reads(invariant: &Invariant, column: &str) -> bool {
    let constrains = matches!(
        invariant.nature,
        Nature::Check { .. } | Nature::Unique { .. } | Nature::ComputedIndex | Nature::Generated { can_fail: true }
    );
    constrains && invariant.columns.iter().any(|name| name == column)
}
