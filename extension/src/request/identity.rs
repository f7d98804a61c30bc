//! Who a query or mutation runs as.

use std::cell::RefCell;
use std::ffi::{CStr, CString};

use pgrx::{PgSqlErrorCode, pg_extern, pg_sys};
use serde::Deserialize;
use shiprel::protocol::rpc::Identity;

use super::pre_request;
use crate::pg::convert::c_text;
use crate::pg::error::raise;
use crate::pg::select::{perform, select};
use crate::pg::session::{CLAIMS, SHARE, as_role, with_settings};

/// It goes into the log with each write.
const MAX_SUBJECT_BYTES: usize = 512;

thread_local! {
    /// The claims last parsed, and their subject. Policies ask for it several times a statement.
    static PARSED: RefCell<(CString, Option<String>)> = RefCell::default();
}

/// Runs `work` as the identity's role, with its claims and the settings that derive from them.
pub fn assume<T>(identity: &Identity, work: impl FnOnce() -> T) -> T {
    enter(identity, pre_request::run, work)
}

/// The same, where the answers will be remembered, so that all they depend on must be known.
pub fn assume_for_resync<T>(identity: &Identity, work: impl FnOnce() -> T) -> T {
    enter(identity, pre_request::run_watched, work)
}

fn enter<T>(identity: &Identity, derive: fn(&str), work: impl FnOnce() -> T) -> T {
    let role = role(identity);
    let (claims, share) = (c_text(&identity.claims), c_text(identity.share.as_deref().unwrap_or_default()));
    with_settings(&[(CLAIMS, &claims), (SHARE, &share)], || {
        as_role(role, || {
            identity.pre_request.as_deref().into_iter().for_each(derive);
            work()
        })
    })
}

/// The identity's role, if the current user may act as it and row security binds it.
pub fn role(identity: &Identity) -> pg_sys::Oid {
    let name = &identity.role;
    // SAFETY: these only read the role catalogs.
    unsafe {
        let role = pg_sys::get_role_oid(c_text(name).as_ptr(), false);
        if !pg_sys::is_member_of_role(pg_sys::GetUserId(), role) {
            let grant: Vec<String> =
                select!("SELECT to_json(format('GRANT %I TO %I', $1, session_user))", name.as_str());
            let hint = format!("Run {}.", grant.concat());
            raise(
                PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE,
                format!("the fanout may not act as role \"{name}\""),
                Some(&hint),
            );
        }
        if pg_sys::has_bypassrls_privilege(role) {
            raise(
                PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE,
                format!("role \"{name}\" bypasses row security"),
                None,
            );
        }
        role
    }
}

#[pg_extern(sql = false)]
pub fn user_id() -> Option<String> {
    #[derive(Deserialize)]
    struct Claims {
        sub: Option<String>,
    }

    // SAFETY: the setting is null or terminated, and nothing changes it while it is borrowed.
    let claims = unsafe { CStr::from_ptr(pg_sys::GetConfigOption(CLAIMS.as_ptr(), true, false).as_ref()?) };
    if claims.is_empty() {
        return None;
    }
    PARSED.with_borrow_mut(|(text, subject)| {
        if text.as_c_str() != claims {
            let parsed: Claims = serde_json::from_slice(claims.to_bytes()).unwrap_or_else(|error| {
                let message = format!("request.jwt.claims is not a JSON object with a text \"sub\": {error}");
                raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message, None)
            });
            if parsed.sub.as_ref().is_some_and(|subject| subject.len() > MAX_SUBJECT_BYTES) {
                let message = format!("the \"sub\" of request.jwt.claims has at most {MAX_SUBJECT_BYTES} bytes");
                raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, None);
            }
            (*text, *subject) = (claims.to_owned(), parsed.sub);
        }
        subject.clone()
    })
}

/// Undoes what an arbitrary function can leave in the session for its next user, beyond settings and temporary tables.
pub fn reset_session() {
    perform!("CLOSE ALL; UNLISTEN *; DISCARD SEQUENCES");
    perform!("SELECT to_json(true) FROM pg_advisory_unlock_all()");
}
