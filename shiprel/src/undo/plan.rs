//! What a write's next turn sets out to do: the inverse of its latest.

use rustc_hash::{FxHashMap, FxHashSet};

use super::deleted::Deleted;
use super::{Contest, Edit, Turns};
use crate::history::{Changeset, Columns, Image, Revision};
use crate::log::mark::RowId;
use crate::log::note::{Cause, Turn};

/// What triggers did is no part of it, since they run again.
#[derive(Debug, Default)]
pub struct Plan {
    /// Rows to insert.
    pub restores: Vec<Image>,
    pub edits: Vec<Edit>,
    /// For an undo: the rows that the write inserted.
    pub withdrawals: Vec<Withdrawal>,
    /// For an undo: the rows that the write, or a trigger that it fired, took out of the trash.
    pub untrashed: Vec<Image>,
    /// For a redo: the rows that the write deleted, without those that will follow by themselves.
    pub deletes: Vec<Image>,
    /// For a redo: what the write's guards read.
    pub conditions: Vec<Condition>,
}

#[derive(Debug)]
pub struct Withdrawal {
    pub image: Image,
    /// A trigger inserted it. It does not hold its parent back, and goes only with that.
    pub is_passenger: bool,
}

#[derive(Debug)]
pub struct Condition {
    pub image: Image,
    pub columns: Columns,
}

/// Why there is no inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The log does not have all that it changed.
    Gap,
    /// It needs a value that does not sync.
    Lossy,
    /// It deleted a row past its trash.
    Purge,
    /// A value that it needs has been erased.
    Erased,
    /// Its guard read the clock.
    Timed,
}

impl Plan {
    pub fn of(turns: &Turns) -> Result<Self, Obstacle> {
        let is_whole = |changeset: &Changeset| {
            !changeset.has_gap && changeset.end.as_ref().is_some_and(|end| end.changes == changeset.changes)
        };
        if !is_whole(turns.first()) || !is_whole(turns.latest()) {
            return Err(Obstacle::Gap);
        }
        let revisions = by_key(&turns.latest().revisions);
        // An undo needs what the write destroyed, and a redo what it inserted.
        let is_lossy = match turns.next() {
            Turn::Redo => turns.first().revisions.iter().any(|revision| revision.is_lossy && revision.before.is_none()),
            _ => revisions.iter().any(|revision| revision.is_lossy && revision.before.is_some()),
        };
        if is_lossy {
            return Err(Obstacle::Lossy);
        }
        let plan =
            if turns.next() == Turn::Undo { Self::undo(turns, revisions)? } else { Self::redo(turns, revisions)? };
        if plan.needs_erased_value() { Err(Obstacle::Erased) } else { Ok(plan) }
    }

    /// Each row that it may read or write.
    pub fn rows(&self) -> impl Iterator<Item = &Image> {
        let edited = self.edits.iter().map(|edit| &edit.from);
        let withdrawn = self.withdrawals.iter().map(|withdrawal| &withdrawal.image);
        let guarded = self.conditions.iter().map(|condition| &condition.image);
        self.restores.iter().chain(edited).chain(withdrawn).chain(&self.untrashed).chain(&self.deletes).chain(guarded)
    }

    /// The rows in which another's later edit would matter.
    pub fn contestable(&self) -> impl Iterator<Item = &Image> {
        let set = self.edits.iter().filter(|edit| !edit.set.is_empty()).map(|edit| &edit.from);
        set.chain(self.withdrawals.iter().map(|withdrawal| &withdrawal.image)).chain(&self.untrashed)
    }

    fn undo(turns: &Turns, revisions: Vec<Revision>) -> Result<Self, Obstacle> {
        let first = by_key(&turns.first().revisions);
        let inserted = ids(first.iter().filter(|revision| revision.before.is_none()));
        let mut plan = Self::default();
        for Revision { before, after, cause, set, inc, .. } in revisions {
            let is_passenger = cause == Cause::Trigger;
            let was_trashed = before.as_ref().is_some_and(Image::is_trashed);
            plan.untrashed.extend(after.iter().filter(|after| was_trashed && !after.is_trashed()).cloned());
            match (before, after) {
                (None, Some(image)) => plan.withdrawals.push(Withdrawal { image, is_passenger }),
                _ if is_passenger => {}
                // A redo took it out of the trash.
                (_, Some(image)) if inserted.contains(&image.id()) => {
                    plan.withdrawals.push(Withdrawal { image, is_passenger });
                }
                (Some(to), Some(from)) => plan.edits.extend(Edit::new(from, to, set, inc)),
                (before, _) => plan.restores.extend(before),
            }
        }
        let mut deleted = Deleted::new(&plan.restores);
        let is_purged = |image: &Image| image.table().trash.is_some() && !deleted.cascades_to(image);
        if plan.restores.iter().any(is_purged) { Err(Obstacle::Purge) } else { Ok(plan) }
    }

    fn redo(turns: &Turns, revisions: Vec<Revision>) -> Result<Self, Obstacle> {
        let is_passenger = |revision: &&Revision| revision.before.is_none() && revision.cause == Cause::Trigger;
        let passengers = ids(turns.0[turns.0.len() - 2].revisions.iter().filter(is_passenger));
        let (mut plan, mut doomed) = (Self::default(), Vec::new());
        for revision in revisions {
            if revision.cause == Cause::Trigger || passengers.contains(&revision.image().id()) {
                continue;
            }
            match (revision.before, revision.after) {
                (Some(to), Some(from)) => plan.edits.extend(Edit::new(from, to, revision.set, revision.inc)),
                (Some(image), None) => plan.restores.push(image),
                (None, after) => doomed.extend(after),
            }
        }
        // The foreign keys act again, on the rows that point there now.
        let mut deleted = Deleted::new(&doomed);
        plan.deletes = doomed.iter().filter(|image| !deleted.cascades_to(image)).cloned().collect();
        for edit in &mut plan.edits {
            let actions = deleted.actions_on(&edit.from);
            edit.set.retain(|column| !actions.iter().any(|action| action.columns.contains(column)));
        }
        plan.edits.retain(|edit| !edit.is_empty());

        for revision in &turns.first().revisions {
            if revision.is_timed {
                return Err(Obstacle::Timed);
            }
            let guarded = revision.before.iter().filter(|_| !revision.guard.is_empty());
            plan.conditions
                .extend(guarded.map(|image| Condition { image: image.clone(), columns: revision.guard.clone() }));
        }
        Ok(plan)
    }

    fn needs_erased_value(&self) -> bool {
        let mut whole = self.restores.iter().chain(self.withdrawals.iter().map(|withdrawal| &withdrawal.image));
        let has_erased = |image: &Image, columns: &Columns| columns.iter().any(|column| image.is_purged(column));
        whole.any(|image| !image.purged.is_empty())
            || self.edits.iter().any(|edit| has_erased(&edit.to, &edit.set) || has_erased(&edit.to, &edit.inc))
            || self.conditions.iter().any(|condition| has_erased(&condition.image, &condition.columns))
    }
}

impl Withdrawal {
    /// Whether the `current` row is as it was inserted, but for what the server fills.
    pub fn is_untouched(&self, current: &Image, contest: &Contest) -> bool {
        let is_servers = |column: &String| current.table().filled.contains(column) || contest.drifting.contains(column);
        // A row that was put back in the trash, and withdrawn again, has only another time there.
        let is_trashed = |column: &String| {
            current.table().trash.as_ref() == Some(column) && current.is_trashed() && self.image.is_trashed()
        };
        !contest.is_touched && self.image.differences(current).all(|column| is_servers(column) || is_trashed(column))
    }
}

impl Condition {
    pub fn holds(&self, current: &Image) -> bool {
        self.columns.iter().all(|column| current.agrees(&self.image, column))
    }
}

/// A row that was deleted and inserted again under its key was, for undo, updated.
fn by_key(revisions: &[Revision]) -> Vec<Revision> {
    let is_own = |revision: &Revision| revision.cause != Cause::Trigger;
    let inserts = revisions.iter().enumerate().filter(|(_, revision)| revision.before.is_none() && is_own(revision));
    let inserts: FxHashMap<_, _> = inserts.map(|(index, revision)| (revision.image().id(), index)).collect();
    let mut merged: Vec<_> = revisions.iter().cloned().map(Some).collect();
    for (index, delete) in revisions.iter().enumerate() {
        if delete.after.is_none()
            && is_own(delete)
            && let Some(insert) = inserts.get(&delete.image().id()).and_then(|insert| merged[*insert].take())
        {
            let mut update = delete.clone().then(insert);
            (update.set, update.inc) = (update.changed(), Columns::new());
            merged[index] = Some(update);
        }
    }
    merged.into_iter().flatten().collect()
}

fn ids<'a>(revisions: impl Iterator<Item = &'a Revision>) -> FxHashSet<RowId> {
    revisions.map(|revision| revision.image().id()).collect()
}
