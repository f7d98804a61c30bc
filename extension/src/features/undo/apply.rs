//! Carries a plan out, on the rows as they are now and with the user's own rights.

use std::rc::Rc;

use pgrx::pg_sys;
use rustc_hash::FxHashSet;
use shiprel::history::{Columns, Image};
use shiprel::log::mark::RowId;
use shiprel::undo::{Edit, Later, Plan};

use super::jobs::{Job, delete, in_any_order};
use super::refusal::Refuser;
use super::report::Report;
use super::rows::{self, Rows, by_table, current, grouped};
use super::withdraw;
use crate::hooks::Caller;
use crate::pg::session::{is_bound_by_policies, may_use_column};
use crate::write::prepared::refuse_unprotected;

pub fn lock<'a>(images: impl Iterator<Item = &'a Image>, caller: Caller) {
    let mut tables = by_table(images);
    tables.sort_by_key(|(logged, _)| logged.layout.table.id);
    for (logged, images) in tables {
        if caller == Caller::Client && !is_bound_by_policies(logged.table.oid.0) {
            refuse_unprotected(&logged.table.name);
        }
        Rows::keys(&logged, images).lock();
    }
}

/// An undo comes with what happened `later`, and gives way to that. A redo is a write like any other.
pub fn plan(plan: &Plan, refuser: Refuser, later: Option<&Later>) -> Report {
    let guarded = current(plan.conditions.iter().map(|condition| &condition.image));
    for condition in &plan.conditions {
        if !condition.holds(guarded.get(&condition.image.id()).unwrap_or_else(|| refuser.out_of_reach())) {
            refuser.impossible("what it depended on has changed");
        }
    }
    let spared = &later.map(|later| withdraw::spared(plan, refuser, later)).unwrap_or_default();
    let mut jobs: Vec<Job> = Vec::new();
    for images in grouped(&plan.restores, |image| Rc::as_ptr(&image.layout)) {
        jobs.push(Box::new(move || restore(&images, refuser, later.is_some())));
    }
    for edits in grouped(plan.edits.iter().rev(), |edit| edit.from.table().id) {
        jobs.push(Box::new(move || revise(&edits, refuser, later, spared)));
    }
    if let Some(later) = later.filter(|_| !plan.withdrawals.is_empty()) {
        jobs.push(Box::new(move || withdraw::run(&plan.withdrawals, refuser, later)));
    }
    if current(&plan.deletes).len() < plan.deletes.len() {
        refuser.out_of_reach();
    }
    for (_, images) in by_table(&plan.deletes) {
        jobs.push(Box::new(move || delete(&images, refuser)));
    }
    let report = in_any_order(jobs, refuser);

    // Only now can a deferred key have its target.
    let restored = plan.restores.iter().map(|image| (image, image.columns().cloned().collect()));
    let written = restored.chain(plan.edits.iter().map(|edit| (&edit.to, &edit.set | &edit.inc)));
    for group in grouped(written, |(image, columns): &(_, Columns)| (image.table().id, columns.clone())) {
        let logged = rows::logged(group[0].0);
        if logged.keys.foreign.iter().any(|foreign| foreign.is_deferred) {
            let stored = current(group.iter().map(|(image, _)| *image));
            Rows::new(&logged, stored.values(), logged.layout.columns.iter().flatten())
                .check_references(&group[0].1, true);
        }
    }
    report
}

/// The images have one layout.
fn restore(images: &[&Image], refuser: Refuser, gives_way: bool) -> Report {
    let logged = rows::logged(images[0]);
    let differs =
        |image: &Image, stored: &Image| image.differences(stored).any(|name| !image.table().filled.contains(name));
    let present = current(images.iter().copied());
    let is_due = |image: &&Image| present.get(&image.id()).is_none_or(|stored| !gives_way && differs(image, stored));
    let due: Vec<_> = images.iter().copied().filter(is_due).collect();
    if due.is_empty() {
        return Report::default();
    }
    let may_insert =
        |name: &String| may_use_column(logged.table.oid.0, logged.table.named(name).number, pg_sys::ACL_INSERT);
    let stored = images[0].columns().filter(|name| !logged.table.named(name).is_generated);
    let (columns, withheld): (Columns, Columns) = stored.cloned().partition(may_insert);
    if columns.is_empty() {
        refuser.out_of_reach();
    }
    let rows = Rows::new(&logged, due.iter().copied(), images[0].columns());
    rows.check_references(&columns, false);
    let mut is_whole = rows.insert(&columns) == due.len() as u64;
    // A column that the user may not write got its default, which may well be what it had.
    if !withheld.is_empty() {
        let now = current(due.iter().copied());
        is_whole &= due.iter().all(|image| now.get(&image.id()).is_some_and(|stored| !differs(image, stored)));
    }
    if !is_whole {
        refuser.out_of_reach();
    }
    Report::applied(due.len())
}

/// The edits are of one table. The `spared` rows stay out of the trash.
fn revise(edits: &[&Edit], refuser: Refuser, later: Option<&Later>, spared: &FxHashSet<RowId>) -> Report {
    let logged = rows::logged(&edits[0].from);
    let (stored, mut report, mut due) = (current(edits.iter().map(|edit| &edit.from)), Report::default(), Vec::new());
    for edit in edits {
        let row = edit.from.id();
        let mut contest = later.map(|later| later.contest(&row, refuser.0.latest().position));
        if let Some(contest) = contest.as_mut().filter(|_| spared.contains(&row)) {
            contest.fields.extend(logged.table.soft_delete.clone());
        }
        match stored.get(&row) {
            Some(stored) => {
                let rebased = edit.rebase(stored, contest.as_ref());
                let left: Columns = edit
                    .set
                    .difference(&rebased.set)
                    .filter(|column| !stored.agrees(&edit.to, column))
                    .cloned()
                    .collect();
                if !left.is_empty() {
                    report.changed(&logged.table.name, stored, left);
                }
                due.extend(Some(rebased).filter(|edit| !edit.is_empty()));
            }
            // Half of a transfer must not be taken back.
            None if later.is_none() || !edit.inc.is_empty() => refuser.out_of_reach(),
            None => report.missing(&logged.table.name),
        }
    }
    let is_idle = |edit: &Edit| edit.to.differences(&edit.from).next().is_none();
    for group in grouped(&due, |edit| (&edit.set, &edit.inc, is_idle(edit))) {
        let Edit { set, inc, .. } = group[0];
        let keys = logged.keys.foreign.iter().flat_map(|foreign| &foreign.parts).map(|(part, _)| &part.name);
        let pointers = keys.filter(|name| logged.layout.cell(name).is_some());
        let from = Rows::new(&logged, group.iter().map(|edit| &edit.from), logged.table.key.iter().chain(inc));
        let to = Rows::new(&logged, group.iter().map(|edit| &edit.to), set.iter().chain(inc).chain(pointers));
        if !is_idle(group[0]) {
            to.check_references(set, false);
        }
        // A trigger may skip an update that changes nothing.
        if from.update(&to, set, inc) < group.len() as u64 && !is_idle(group[0]) {
            refuser.out_of_reach();
        }
    }
    report.applied = due.len();
    report
}
