//! Synchronous standbys. Postgres streams a commit before they have it, so the fanout must be told when to wait.

use std::cell::Cell;

use pgrx::pg_sys::{self, SyncCommitLevel};
use pgrx::{PgSqlErrorCode, pg_extern};
use shiprel::log::fact::Confirmation;

use crate::pg::error::raise;

thread_local! {
    static IS_UNCANCELLABLE: Cell<bool> = const { Cell::new(false) };
}

/// What a commit would wait for now. A setting that is about to be read may name the first standby.
pub fn awaited() -> Option<Confirmation> {
    // SAFETY: plain reads of the process's settings.
    let (level, is_reloading) = unsafe { (pg_sys::synchronous_commit, pg_sys::ConfigReloadPending != 0) };
    match level.cast_unsigned() {
        _ if !is_named() && !is_reloading => None,
        SyncCommitLevel::SYNCHRONOUS_COMMIT_REMOTE_WRITE => Some(Confirmation::Written),
        SyncCommitLevel::SYNCHRONOUS_COMMIT_REMOTE_FLUSH => Some(Confirmation::Flushed),
        SyncCommitLevel::SYNCHRONOUS_COMMIT_REMOTE_APPLY => Some(Confirmation::Applied),
        _ => None,
    }
}

fn is_named() -> bool {
    // SAFETY: the setting is null or a terminated string.
    unsafe { pg_sys::SyncRepStandbyNames.as_ref().is_some_and(|first| *first != 0) }
}

/// A cancel would end the commit's wait for its standbys, and Postgres would then report success.
/// Call it when nothing is left to do but commit.
pub fn ignore_cancels_until_committed() {
    if awaited().is_some() {
        IS_UNCANCELLABLE.set(true);
        mask_cancels(libc::SIG_BLOCK);
        pgrx::check_for_interrupts!();
    }
}

/// Call it whenever a transaction has ended.
pub fn clear() {
    if IS_UNCANCELLABLE.take() {
        mask_cancels(libc::SIG_UNBLOCK);
        // SAFETY: a cancel that was held back has just set this flag, and its statement is over.
        unsafe { pg_sys::QueryCancelPending = 0 };
    }
}

fn mask_cancels(how: libc::c_int) {
    // SAFETY: the set is initialised before it is read, and a backend has one thread.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGINT);
        libc::sigprocmask(how, &signals, std::ptr::null_mut());
    }
}

/// The positions up to which Postgres lets commits return, in the order of [`Confirmation`].
#[pg_extern(sql = false)]
fn confirmed() -> Vec<i64> {
    // SAFETY: the shared positions are aligned words that only grow, so reading one needs no lock.
    let position = |mode: u32| unsafe {
        if is_named() {
            (&raw const (*pg_sys::WalSndCtl).lsn[mode as usize]).read_volatile()
        } else {
            pg_sys::GetFlushRecPtr(std::ptr::null_mut())
        }
    };
    let modes = [pg_sys::SYNC_REP_WAIT_WRITE, pg_sys::SYNC_REP_WAIT_FLUSH, pg_sys::SYNC_REP_WAIT_APPLY];
    modes.map(|mode| position(mode).cast_signed()).to_vec()
}

/// A WAL sender looks itself up in its own copy of the setting, and no reload replaces an override.
#[pg_extern(sql = false)]
fn stay_asynchronous() {
    // SAFETY: a plain read of the process's state.
    if !unsafe { pg_sys::am_walsender } {
        let message = "ship.stay_asynchronous is for replication connections".to_owned();
        raise(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message, None);
    }
    let (context, source) = (pg_sys::GucContext::PGC_SIGHUP, pg_sys::GucSource::PGC_S_OVERRIDE);
    // SAFETY: both strings are terminated, and Postgres copies them.
    unsafe { pg_sys::SetConfigOption(c"synchronous_standby_names".as_ptr(), c"".as_ptr(), context, source) };
}
