//! Which declarations a review checks.

use pgrx::pg_sys::Oid;
use rustc_hash::FxHashSet;

/// One pass over the declarations that depend on some objects.
#[derive(Default)]
pub struct Review {
    pub(super) objects: FxHashSet<Oid>,
    /// Objects that have changed only in what a write to them can be refused for.
    pub(super) constrained: FxHashSet<Oid>,
    pub(super) tables: FxHashSet<Oid>,
    /// Tables whose capture may have to change.
    pub(super) captured: FxHashSet<Oid>,
    /// A declaration that no longer holds gets a warning, and the rest go on.
    pub(super) is_lenient: bool,
}

impl Review {
    pub fn of(objects: Vec<Oid>) -> Self {
        Self { objects: objects.into_iter().collect(), ..Self::default() }
    }

    pub fn with_constrained(self, constrained: Vec<Oid>) -> Self {
        Self { constrained: constrained.into_iter().collect(), ..self }
    }

    /// Also checks a table that may not have been checked before.
    pub fn with_table(mut self, table: Oid) -> Self {
        self.tables.insert(table);
        self
    }

    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// Also checks all that `other` does.
    pub fn extend(&mut self, other: &Self) {
        self.objects.extend(&other.objects);
        self.constrained.extend(&other.constrained);
        self.tables.extend(&other.tables);
        self.captured.extend(&other.captured);
    }
}
