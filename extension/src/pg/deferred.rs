//! Actions that wait for the end of their transaction. Rolling back to a savepoint cancels the later ones.

use std::cell::RefCell;
use std::hash::Hash;

use pgrx::pg_sys::{self, SubTransactionId};
use rustc_hash::FxHashMap;

/// A set of actions, each with the subtransaction that first added it. `transaction.rs` must tell it of rollbacks and
/// ends.
pub struct Deferred<T>(RefCell<FxHashMap<T, SubTransactionId>>);

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone + Eq + Hash> Deferred<T> {
    pub fn add(&self, action: T) {
        // SAFETY: a plain read of the transaction's state.
        self.0.borrow_mut().entry(action).or_insert(unsafe { pg_sys::GetCurrentSubTransactionId() });
    }

    pub fn has(&self, action: &T) -> bool {
        self.0.borrow().contains_key(action)
    }

    pub fn all(&self) -> Vec<T> {
        self.0.borrow().keys().cloned().collect()
    }

    /// Subtransactions are numbered as they begin, so those inside `aborted` have higher numbers.
    pub fn roll_back(&self, aborted: SubTransactionId) {
        self.0.borrow_mut().retain(|_, adder| *adder < aborted);
    }

    pub fn clear(&self) {
        self.0.take();
    }
}
