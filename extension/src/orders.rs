//! What a transaction has asked for until its end. Rolling back to a savepoint revokes the later orders.

use std::cell::RefCell;

use pgrx::pg_sys::{self, Oid, SubTransactionId};
use rustc_hash::FxHashMap;
use shiprel::log::fact::ShapeId;

use crate::erasure::Subject;

thread_local! {
    /// Each with the subtransaction that first gave it.
    static ORDERS: RefCell<FxHashMap<Order, SubTransactionId>> = RefCell::default();
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Order {
    /// The table's reset is logged, and stands for all its changes.
    Import(ShapeId),
    Shred(Subject),
    /// Rows of this entry of `ship.subjects` may have gone with no fact, so each of its keys is in doubt.
    Sweep(i32),
    /// A key is gone, so stored results must go too.
    EraseResults,
    /// Changes to this partition are logged as those of the table `root`.
    CheckPartition {
        partition: Oid,
        root: Oid,
        shape: ShapeId,
    },
    /// A partition of this table starts to be detached as the transaction commits.
    Detach(Oid),
}

pub fn give(order: Order) {
    // SAFETY: a plain read of the transaction's state.
    let giver = unsafe { pg_sys::GetCurrentSubTransactionId() };
    ORDERS.with_borrow_mut(|orders| _ = orders.entry(order).or_insert(giver));
}

pub fn has(order: &Order) -> bool {
    ORDERS.with_borrow(|orders| orders.contains_key(order))
}

pub fn is_empty() -> bool {
    ORDERS.with_borrow(FxHashMap::is_empty)
}

pub fn matching(is_wanted: impl Fn(&Order) -> bool) -> Vec<Order> {
    ORDERS.with_borrow(|orders| orders.keys().filter(|order| is_wanted(order)).cloned().collect())
}

pub fn take() -> impl Iterator<Item = Order> {
    ORDERS.take().into_keys()
}

/// Subtransactions are numbered as they begin, so those inside `aborted` have higher numbers.
pub fn revoke(aborted: SubTransactionId) {
    ORDERS.with_borrow_mut(|orders| orders.retain(|_, giver| *giver < aborted));
}
