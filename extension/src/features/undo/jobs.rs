//! The statements of an undo or a redo, run in whatever order Postgres accepts.

use shiprel::history::Image;
use shiprel::log::fact::is_transient;

use super::refusal::Refuser;
use super::report::Report;
use super::rows::{self, Rows, current};
use crate::pg::catch::{catch, in_subtransaction};

/// Some statements on one table, which may have to wait for those on another.
pub type Job<'a> = Box<dyn Fn() -> Report + 'a>;

/// Foreign keys, unique indexes and policies each impose an order. Whatever they refuse is tried
/// again once something else has been done.
pub fn in_any_order(mut jobs: Vec<Job>, refuser: Refuser) -> Report {
    let mut report = Report::default();
    while !jobs.is_empty() {
        let waiting = jobs.len();
        if waiting > 1 {
            jobs.retain(|job| match in_subtransaction(job) {
                Err(failure) if is_transient(&failure.sqlstate) => failure.caught.rethrow(),
                outcome => outcome.map(|done| report += done).is_err(),
            });
        }
        if jobs.len() == waiting {
            report += catch(jobs.remove(0)).unwrap_or_else(|failure| {
                // Postgres's message would name a table in which the write had deleted rows that are hidden.
                if failure.sqlstate == "42501" && !failure.is_raised {
                    refuser.out_of_reach()
                } else {
                    failure.caught.rethrow()
                }
            });
        }
    }
    report
}

/// Some of the rows may have gone with their parents already.
pub fn delete(images: &[&Image], refuser: Refuser) -> Report {
    let left = current(images.iter().copied());
    if !left.is_empty() && Rows::keys(&rows::logged(images[0]), left.values()).delete() < left.len() as u64 {
        refuser.out_of_reach();
    }
    Report::applied(images.len())
}
