//! `DETACH PARTITION … CONCURRENTLY`.
//!
//! The partition's rows leave its table when the first of that command's transactions commits. If the command is then
//! interrupted, no event trigger ever fires. A writer that was under way can also commit rows to the partition later.

use pgrx::pg_sys::{self, Oid};
use shiprel::log::fact::Fact;

use super::actions::{ACTIONS, Action};
use crate::catalog::shape::Shape;
use crate::log;
use crate::pg::deferred::Deferred;
use crate::pg::session::{is_installed, own_table};

/// The table that a partition's rows are read through. It has none once it is being detached.
pub fn root_of(partition: Oid) -> Option<Oid> {
    // SAFETY: the function takes an oid and gives one or null. It reads the latest catalog.
    let root = unsafe { pgrx::direct_function_call::<Oid>(pg_sys::pg_partition_root, &[Some(partition.into())]) };
    root.filter(|root| *root != partition)
}

/// Call it in the first transaction of the command.
pub fn detaching_from(parent: Oid) {
    if let Some(shape) = Shape::of(parent) {
        log::record(&Fact::Reset(shape.id));
        log::redeclared();
        Action::Detach(root_of(parent).unwrap_or(parent)).defer();
    }
}

/// Resets each table whose partition has left since this transaction wrote to it. The lock keeps any other from
/// leaving between here and the commit.
pub fn before_commit() {
    let mut due = ACTIONS.with(Deferred::all);
    due.retain(|action| !matches!(action, Action::Import(_)));
    due.sort_by_key(|action| !matches!(action, Action::Detach(_)));
    if due.is_empty() || !is_installed() {
        return;
    }
    // SAFETY: any pair of oids names a lock. Taking it also brings this backend's view of the catalog up to date.
    let lock = |root: Oid, mode: u32| unsafe { pg_sys::LockDatabaseObject(own_table(c"log"), root, 0, mode as _) };
    for action in due {
        match action {
            Action::Detach(root) => lock(root, pg_sys::ExclusiveLock),
            Action::CheckPartition { partition, root, shape } => {
                lock(root, pg_sys::ShareLock);
                if root_of(partition) != Some(root) {
                    log::record(&Fact::Reset(shape));
                }
            }
            Action::Import(_) => {}
        }
    }
}
