//! Keeps what a backend has cached in step with its snapshot, around a migration that takes no lock that readers need.
//!
//! Postgres makes a commit visible first, and tells the other backends to drop their caches afterwards. A reader can
//! have either without the other.

use std::cell::Cell;

use pgrx::pg_sys::{self, LockAcquireResult, LockTagType, Oid};

thread_local! {
    static IS_MIGRATION: Cell<bool> = const { Cell::new(false) };
    static IS_OVERTAKEN: Cell<bool> = const { Cell::new(false) };
}

/// With no object, it names the lock that migrations hold while they commit.
const LOCK_CLASS: Oid = pg_sys::ExtensionRelationId;

/// This transaction changes declarations or access.
pub fn note_migration() {
    IS_MIGRATION.set(true);
}

/// A migration's invalidation has arrived, which the transaction's snapshot may be too old for.
pub fn note_arrival() {
    // SAFETY: a plain read of the transaction's state.
    IS_OVERTAKEN.set(IS_OVERTAKEN.get() || unsafe { pg_sys::FirstSnapshotSet });
}

/// Postgres releases the lock only after it has sent the invalidations.
pub fn before_commit() {
    if IS_MIGRATION.get() {
        // SAFETY: any pair of oids names a lock.
        unsafe { pg_sys::LockDatabaseObject(LOCK_CLASS, Oid::INVALID, 0, pg_sys::RowExclusiveLock as _) };
    }
}

/// Makes the caches at least as new as the snapshot. It never waits, since a commit may be waiting for a standby.
pub fn catch_up() {
    // SAFETY: the tag is the one that `LockDatabaseObject` makes, and caches may be dropped wherever a lock is taken.
    unsafe {
        let tag = pg_sys::LOCKTAG {
            locktag_field1: pg_sys::MyDatabaseId.into(),
            locktag_field2: LOCK_CLASS.into(),
            locktag_type: LockTagType::LOCKTAG_OBJECT as _,
            locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as _,
            ..Default::default()
        };
        let mode = pg_sys::ShareLock as _;
        if pg_sys::LockAcquire(&raw const tag, mode, false, true) == LockAcquireResult::LOCKACQUIRE_NOT_AVAIL {
            pg_sys::InvalidateSystemCaches();
        } else {
            pg_sys::LockRelease(&raw const tag, mode, false);
            pg_sys::AcceptInvalidationMessages();
        }
    }
}

/// A plan has the partitions that its snapshot saw, and Postgres would keep one that was made after the invalidation.
pub fn end_transaction() {
    IS_MIGRATION.set(false);
    if IS_OVERTAKEN.take() {
        // SAFETY: it only marks the plans, and cannot fail.
        unsafe { pg_sys::ResetPlanCache() };
    }
}
