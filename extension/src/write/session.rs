//! The ids of this session's latest calls of `ship.mutate`, and of its undos and redos.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use pgrx::pg_sys;
use sha2::{Digest, Sha256};
use shiprel::log::note::Turn;

/// How many turns are remembered.
const DEPTH: usize = 200;

thread_local! {
    /// Only candidates, newest first. The log tells whose they are, and which were rolled back.
    static TURNS: RefCell<VecDeque<(String, Turn)>> = RefCell::default();
    static COUNT: Cell<u64> = const { Cell::new(0) };
}

/// The id of a write that `ship.mutate` is about to make.
pub fn begin(key: Option<&str>) -> String {
    COUNT.set(COUNT.get() + 1);
    // SAFETY: plain reads of what was set when the backend began.
    let (process, start) = unsafe { (pg_sys::MyProcPid, pg_sys::MyStartTimestamp) };
    let id = key.map_or_else(|| format!("{start:x}.{process:x}.{:x}", COUNT.get()), id_of);
    remember(id.clone(), Turn::First);
    id
}

/// A key may be made of personal data, so the log gets a hash.
pub fn id_of(key: &str) -> String {
    format!("{:x}", u128::from_be_bytes(Sha256::digest(key).as_chunks().0[0]))
}

pub fn remember(id: String, turn: Turn) {
    TURNS.with_borrow_mut(|turns| {
        turns.push_front((id, turn));
        turns.truncate(DEPTH);
    });
}

/// Each id with the turn that it was given, newest first.
pub fn recent() -> VecDeque<(String, Turn)> {
    TURNS.with_borrow(Clone::clone)
}
