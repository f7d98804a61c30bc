//! Keeps compiled declarations for as long as the catalog that they came from stands.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::hash::Hash;
use std::rc::Rc;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, Datum, Oid, SysCacheIdentifier};
use rustc_hash::FxHashMap;

use super::session::own_table;
use super::{invalidation, memory};

/// A cache that has missed more invalidations than this drops everything.
const REMEMBERED: usize = 256;

thread_local! {
    static INVALIDATIONS: RefCell<Invalidations> = RefCell::default();
    /// The last answer of `declarations_marker`, for the callback, which may not read the catalog.
    static MARKER: Cell<Option<Oid>> = const { Cell::new(None) };
}

/// Invalidations arrive in the middle of anything, so they are only noted, for the next lookup.
#[derive(Default)]
struct Invalidations {
    count: usize,
    /// The relations of the latest ones. An invalid oid stands for everything.
    latest: VecDeque<Oid>,
}

/// Declares a cache that is never dropped, since plans cannot be freed while the process exits.
macro_rules! cache {
    (static $name:ident: $type:ty) => {
        thread_local!(static $name: &'static $type = Box::leak(Box::default()));
    };
}
pub(crate) use cache;

pub struct Cache<K, V> {
    entries: RefCell<FxHashMap<K, Entry<V>>>,
    invalidations_seen: Cell<usize>,
}

struct Entry<V> {
    value: Rc<V>,
    relations: Vec<Oid>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { entries: RefCell::default(), invalidations_seen: Cell::new(0) }
    }
}

impl<K: Hash + Eq, V> Cache<K, V> {
    /// `build` returns the value, and the relations whose definitions it read.
    pub fn get(&self, key: K, build: impl FnOnce() -> (V, Vec<Oid>)) -> Rc<V> {
        self.find(key, || Some(build())).expect("it was built")
    }

    /// The same, for a key that may name nothing. That is not kept, since callers choose the keys.
    pub fn find(&self, key: K, build: impl FnOnce() -> Option<(V, Vec<Oid>)>) -> Option<Rc<V>> {
        self.drop_stale();
        if let Some(entry) = self.entries.borrow().get(&key) {
            return Some(entry.value.clone());
        }
        let (value, mut relations) = build()?;
        relations.push(declarations_marker());
        let value = Rc::new(value);
        self.entries.borrow_mut().insert(key, Entry { value: value.clone(), relations });
        Some(value)
    }

    fn drop_stale(&self) {
        let changed = INVALIDATIONS.with_borrow(|all| {
            let missed = all.count - self.invalidations_seen.replace(all.count);
            let first = all.latest.len().checked_sub(missed);
            first.map_or_else(|| vec![Oid::INVALID], |first| all.latest.range(first..).copied().collect())
        });
        if !changed.is_empty() {
            let is_stale =
                |entry: &Entry<V>| changed.iter().any(|oid| *oid == Oid::INVALID || entry.relations.contains(oid));
            self.entries.borrow_mut().retain(|_, entry| !is_stale(entry));
        }
    }
}

/// Empties every cache: this backend's now, and the others' as of this transaction's commit.
pub fn invalidate_all() {
    invalidation::note_migration();
    // SAFETY: the relation exists. The increment delivers the message to this backend.
    unsafe {
        pg_sys::CacheInvalidateRelcacheByRelid(declarations_marker());
        pg_sys::CommandCounterIncrement();
    }
}

/// Grows whenever the catalog changes.
pub fn invalidations() -> usize {
    INVALIDATIONS.with_borrow(|all| all.count)
}

/// Every entry depends on this table, so invalidating it empties every cache.
fn declarations_marker() -> Oid {
    let marker = own_table(c"shapes");
    MARKER.set(Some(marker));
    marker
}

pub fn register_callbacks() {
    use SysCacheIdentifier::{AUTHMEMROLEMEM, AUTHOID, PROCOID, SUBSCRIPTIONOID, SUBSCRIPTIONRELMAP};
    // SAFETY: the functions live as long as the process. Other DDL reaches `invalidate_all` through
    // the event triggers, which do not fire for roles, for `REASSIGN OWNED` or for a subscription's progress.
    unsafe {
        pg_sys::CacheRegisterRelcacheCallback(Some(on_relation), Datum::null());
        for catalog in [AUTHOID, AUTHMEMROLEMEM, PROCOID, SUBSCRIPTIONOID, SUBSCRIPTIONRELMAP] {
            pg_sys::CacheRegisterSyscacheCallback(catalog as _, Some(on_catalog), Datum::null());
        }
    }
}

fn note(relation: Oid) {
    if memory::is_exhausted() {
        return;
    }
    INVALIDATIONS.with_borrow_mut(|all| {
        all.count += 1;
        all.latest.push_back(relation);
        if all.latest.len() > REMEMBERED {
            all.latest.pop_front();
        }
    });
}

#[pg_guard]
unsafe extern "C-unwind" fn on_relation(_argument: Datum, relation: Oid) {
    if relation == Oid::INVALID || MARKER.get().is_none_or(|marker| marker == relation) {
        invalidation::note_arrival();
    }
    note(relation);
}

#[pg_guard]
unsafe extern "C-unwind" fn on_catalog(_argument: Datum, _cache: i32, _hash: u32) {
    note(Oid::INVALID);
}
