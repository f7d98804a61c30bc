//! Doing something as another role or with other settings.
//!
//! Nothing here undoes its change on an error: the abort that must follow does.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};

/// The settings that say who makes a request.
pub const CLAIMS: &CStr = c"request.jwt.claims";
pub const SHARE: &CStr = c"request.share_token";

pub fn current_role() -> Oid {
    // SAFETY: a plain read of the backend's state.
    unsafe { pg_sys::GetUserId() }
}

/// Whether Postgres applies the table's policies to the current role.
pub fn is_bound_by_policies(table: Oid) -> bool {
    // SAFETY: a catalog lookup.
    unsafe { pg_sys::check_enable_rls(table, Oid::INVALID, true) == pg_sys::CheckEnableRlsResult::RLS_ENABLED as i32 }
}

/// Whether the current role has a privilege, such as `ACL_UPDATE`, on the column with this number.
pub fn may_use_column(table: Oid, number: i64, privilege: u32) -> bool {
    let ok = pg_sys::AclResult::ACLCHECK_OK;
    // SAFETY: these only read the catalog.
    unsafe {
        pg_sys::pg_class_aclcheck(table, current_role(), privilege as _) == ok
            || pg_sys::pg_attribute_aclcheck(table, number as i16, current_role(), privilege as _) == ok
    }
}

/// Runs `work` as `role`, with no way to `SET ROLE` out of it.
pub fn as_role<T>(role: Oid, work: impl FnOnce() -> T) -> T {
    as_role_with(role, 0, work)
}

/// Runs `work` as a table's owner and past its row security, even if that is forced, as a foreign key does.
pub fn as_table_owner<T>(owner: Oid, work: impl FnOnce() -> T) -> T {
    as_role_with(owner, pg_sys::SECURITY_NOFORCE_RLS, work)
}

/// The same for upkeep that the owner did not ask for. As under `VACUUM`, the owner's code can leave nothing in the
/// session.
pub fn as_restricted_owner<T>(owner: Oid, work: impl FnOnce() -> T) -> T {
    let flags = pg_sys::SECURITY_NOFORCE_RLS | pg_sys::SECURITY_RESTRICTED_OPERATION;
    as_role_with(owner, flags, || with_settings(&[], work))
}

fn as_role_with<T>(role: Oid, flags: u32, work: impl FnOnce() -> T) -> T {
    let (mut user, mut context) = (Oid::INVALID, 0);
    // SAFETY: these only read and write the backend's current user.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut user, &mut context);
        pg_sys::SetUserIdAndSecContext(role, context | (pg_sys::SECURITY_LOCAL_USERID_CHANGE | flags) as i32);
        let result = work();
        pg_sys::SetUserIdAndSecContext(user, context);
        result
    }
}

/// Runs `work` as the owner of the extension. Its SQL must not depend on the `search_path`.
pub fn as_owner<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the relation is open while its owner is read.
    let owner = unsafe {
        let log = pg_sys::RelationIdGetRelation(own_table(c"log"));
        let owner = (*(*log).rd_rel).relowner;
        pg_sys::RelationClose(log);
        owner
    };
    as_role(owner, work)
}

/// Runs `work` as the owner, with a safe `search_path`, and with read-only SPI calls seeing the
/// latest declarations whatever the transaction's isolation level.
pub fn reading_catalog<T>(work: impl FnOnce() -> T) -> T {
    as_owner(|| with_search_path(c"pg_catalog, pg_temp", || with_latest_snapshot(work)))
}

pub fn with_latest_snapshot<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: a transaction is running.
    with_snapshot(unsafe { pg_sys::GetLatestSnapshot() }, work)
}

/// Runs `work` in the snapshot that the transaction's next statement would get.
pub fn with_fresh_snapshot<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: a transaction is running.
    with_snapshot(unsafe { pg_sys::GetTransactionSnapshot() }, work)
}

pub fn is_serializable() -> bool {
    // SAFETY: a plain read of the transaction's state.
    unsafe { pg_sys::XactIsoLevel == pg_sys::XACT_SERIALIZABLE as i32 }
}

/// Runs read-only statements that `SERIALIZABLE` does not track. Postgres tracks every read in an MVCC snapshot, so
/// these use the kind that sees whatever is committed as each row is visited. Only plain scans can run in that.
pub fn without_predicate_locks<T>(work: impl FnOnce() -> T) -> T {
    with_settings(&[(c"enable_bitmapscan", c"off"), (c"enable_indexonlyscan", c"off")], || {
        if !is_serializable() {
            return work();
        }
        with_latest_snapshot(|| {
            // SAFETY: the active snapshot is a copy of our own, and stays registered by its valid xmin.
            unsafe { (*pg_sys::GetActiveSnapshot()).snapshot_type = pg_sys::SnapshotType::SNAPSHOT_SELF };
            work()
        })
    })
}

/// Runs `work` though the transaction may have become read-only since it wrote. If it fails, the abort resets the flag.
pub fn read_write<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: a backend has one thread.
    unsafe {
        let was_read_only = std::ptr::replace(&raw mut pg_sys::XactReadOnly, false);
        let result = work();
        pg_sys::XactReadOnly = was_read_only;
        result
    }
}

fn with_snapshot<T>(snapshot: pg_sys::Snapshot, work: impl FnOnce() -> T) -> T {
    // SAFETY: the push and the pop are paired.
    unsafe {
        pg_sys::PushCopiedSnapshot(snapshot);
        let result = work();
        pg_sys::PopActiveSnapshot();
        result
    }
}

/// Runs `work` with these settings, then undoes them and any that `work` made itself.
pub fn with_settings<T>(settings: &[(&CStr, &CStr)], work: impl FnOnce() -> T) -> T {
    // SAFETY: the nesting level that is opened here is closed here.
    unsafe {
        let level = pg_sys::NewGUCNestLevel();
        for (name, value) in settings {
            set(name, value, pg_sys::GucAction::GUC_ACTION_SAVE);
        }
        let result = work();
        pg_sys::AtEOXact_GUC(false, level);
        result
    }
}

pub fn with_search_path<T>(path: &CStr, work: impl FnOnce() -> T) -> T {
    with_settings(&[(c"search_path", path)], work)
}

/// `DISCARD TEMP`, if this transaction has used a temporary table. The session's next user would see it.
pub fn drop_temporary_tables() {
    // SAFETY: a plain read of the transaction's flags, and what `DISCARD TEMP` calls.
    unsafe {
        if pg_sys::MyXactFlags & pg_sys::XACT_FLAGS_ACCESSEDTEMPNAMESPACE as i32 != 0 {
            pg_sys::ResetTempTableNamespace();
        }
    }
}

/// `SET LOCAL`.
pub fn set_local(name: &CStr, value: &CStr) {
    set(name, value, pg_sys::GucAction::GUC_ACTION_LOCAL);
}

/// The transaction may have dropped the extension since it wrote.
pub fn is_installed() -> bool {
    // SAFETY: the name is terminated.
    unsafe { pg_sys::get_extension_oid(c"ship_sync".as_ptr(), true) != Oid::INVALID }
}

/// The oid of a table in the extension's schema.
pub fn own_table(name: &CStr) -> Oid {
    // SAFETY: both names are terminated.
    let table = unsafe { pg_sys::get_relname_relid(name.as_ptr(), pg_sys::get_namespace_oid(c"ship".as_ptr(), false)) };
    assert_ne!(table, Oid::INVALID, "the table ship.{} is missing", name.to_string_lossy());
    table
}

fn set(name: &CStr, value: &CStr, action: pg_sys::GucAction::Type) {
    let (context, source) = (pg_sys::GucContext::PGC_USERSET, pg_sys::GucSource::PGC_S_SESSION);
    // SAFETY: both strings are terminated, and Postgres copies them.
    unsafe { pg_sys::set_config_option(name.as_ptr(), value.as_ptr(), context, source, action, true, 0, false) };
}

/// Has the statements that `work` starts planned for their very arguments.
pub fn with_custom_plan<T>(work: impl FnOnce() -> T) -> T {
    with_settings(&[(c"plan_cache_mode", c"force_custom_plan")], work)
}
