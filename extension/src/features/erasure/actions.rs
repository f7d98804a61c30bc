//! What erasure does as the transaction commits.

use super::subject::Subject;
use crate::pg::deferred::Deferred;

thread_local!(pub static ACTIONS: Deferred<Action> = Deferred::default());

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Action {
    Shred(Subject),
    /// Rows of this entry of `ship.subjects` may have gone with no fact, so each of its keys may be unused.
    Sweep(i32),
    /// A key is gone, so stored results must go too.
    EraseResults,
}

impl Action {
    pub fn defer(self) {
        ACTIONS.with(|all| all.add(self));
    }

    pub fn is_deferred(&self) -> bool {
        ACTIONS.with(|all| all.has(self))
    }
}
