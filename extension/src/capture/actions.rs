//! What capture must remember until the transaction ends.

use pgrx::pg_sys::Oid;
use shiprel::log::fact::ShapeId;

use crate::pg::deferred::Deferred;

thread_local!(pub static ACTIONS: Deferred<Action> = Deferred::default());

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Action {
    /// The table's reset is logged, and stands for all its changes.
    Import(ShapeId),
    /// Changes to this partition are logged as those of the table `root`.
    CheckPartition { partition: Oid, root: Oid, shape: ShapeId },
    /// A partition of this table starts to be detached as the transaction commits.
    Detach(Oid),
}

impl Action {
    pub fn defer(self) {
        ACTIONS.with(|all| all.add(self));
    }

    pub fn is_deferred(&self) -> bool {
        ACTIONS.with(|all| all.has(self))
    }
}
