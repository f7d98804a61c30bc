//! Personal data in the log: encrypted by subject, and unreadable once the subject's key is shredded.
//!
//! A row of the log is inserted in the clear, which is what fanouts are sent, and sealed by an
//! update in the same transaction, which is what any reader of the table finds.

pub mod actions;
pub mod declare;
mod keys;
mod protect;
mod rules;
mod seal;
pub mod subject;
pub mod unseal;

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;

use self::actions::{ACTIONS, Action};
use super::retention::steps::begin_step;
use crate::catalog::Catalog;
use crate::hooks::Feature;
use crate::pg::deferred::Deferred;
use crate::pg::problem::Outcome;
use crate::pg::select::perform;
use crate::pg::session::is_installed;

pub struct Erasure;

impl Feature for Erasure {
    fn settle_table(&self, catalog: &Catalog, relation: Oid, is_synced: bool) -> Outcome<()> {
        if is_synced { declare::check(catalog, &catalog.table(relation)) } else { Ok(()) }
    }

    fn row_logged(&self, id: i64, row: &[u8]) {
        protect::protect(id, row);
    }
}

/// Carries out the transaction's deferred actions. Its last fact must have been protected.
pub fn before_commit() {
    let due = ACTIONS.with(Deferred::all);
    if due.is_empty() || !is_installed() {
        return;
    }
    for action in due {
        match action {
            Action::Shred(subject) => keys::shred(subject),
            Action::Sweep(subjects) => {
                std::iter::successors(Some(0), |after| keys::sweep(Some(subjects), *after)).for_each(drop)
            }
            Action::EraseResults => {}
        }
    }
    if Action::EraseResults.is_deferred() {
        perform!("SELECT ship.erase_results()");
    }
}

/// Keys are shredded as their rows go. This finds those that a hold kept, or a concurrent writer hid.
#[pg_extern(sql = false)]
fn prune_secrets(after: i64) -> Option<i64> {
    begin_step();
    keys::sweep(None, after)
}
