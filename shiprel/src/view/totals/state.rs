//! The totals of one subscription, from one commit to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use imbl::OrdMap;

use super::backlog::{Backlog, Reads};
use super::group::{Group, Layout};
use super::plan::{MAX_GROUPS, TotalsPlan};
use super::spelled::{Spelled, compare_spellings};
use super::split::Split;
use crate::log::commit::Change;
use crate::view::{RowChange, Select, SharedRow, Source, Undecided};
use crate::{Row, Value};

/// Past either of these, all groups are read again.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
const MAX_SELECTED_KEYS: usize = 1000;
/// What the maps need for a group, beside the group itself.
const ENTRY_BYTES: usize = 160;

/// A clone shares all its parts with the original, until one of the two changes them.
#[derive(Clone, Debug)]
pub struct Totals {
    layout: Arc<Layout>,
    reads: Arc<Reads>,
    split: Option<Arc<Split>>,
    /// Whether a row's own cells tell if it counts.
    is_self_contained: bool,
    groups: OrdMap<SharedRow, Arc<Entry>>,
    groups_bytes: usize,
    /// All groups must be read.
    is_unread: bool,
    progress: Arc<Progress>,
}

#[derive(Clone, Debug)]
struct Entry {
    group: Group,
    /// The key of its row when it was last settled, if it had a row.
    shown: Option<SharedRow>,
    /// Its part of `groups_bytes`.
    size_bytes: usize,
    /// Whether it is among the touched groups.
    is_touched: bool,
}

/// What is on its way from a commit to the client.
#[derive(Clone, Debug, Default)]
struct Progress {
    backlog: Backlog,
    /// The groups that have changed since they were last settled.
    touched: Vec<SharedRow>,
    /// The groups that must be read again.
    stale: BTreeSet<Row>,
    /// What has been settled and not taken.
    settled: BTreeMap<Spelled, Option<SharedRow>>,
}

impl Totals {
    /// It is unsettled until it has been read.
    pub fn new(TotalsPlan { selection, layout, split }: &TotalsPlan) -> Self {
        Self {
            layout: layout.clone(),
            reads: Arc::new(Reads::new(selection.clone(), layout.cells())),
            split: split.clone(),
            is_self_contained: selection.related.is_empty() && !selection.has_checks(),
            groups: OrdMap::new(),
            groups_bytes: 0,
            is_unread: true,
            progress: Arc::default(),
        }
    }

    /// False only if noting the change would do nothing.
    pub fn concerns(&self, change: &Change) -> bool {
        self.reads.is_altered_by(change)
    }

    /// It must be given every change that concerns it, commit after commit.
    pub fn note(&mut self, change: &Change) {
        if self.is_unread || !self.concerns(change) {
            return;
        }
        if self.is_self_contained {
            // The new row comes first, since it may take over a least or a greatest value.
            for (row, sign) in [(&change.new, 1), (&change.old, -1)] {
                if let Some(row) = row.as_ref().filter(|row| self.reads.selection.filter.matches(row)) {
                    self.add_row(row, sign);
                }
            }
        } else {
            Arc::make_mut(&mut self.progress).backlog.note(&self.reads, change);
        }
        self.is_unread = self.progress.backlog.size_bytes > MAX_BACKLOG_BYTES || self.groups.len() > 2 * MAX_GROUPS;
    }

    /// False while it waits for something that it has asked of `source`, which shows the database after all the
    /// noted changes.
    pub fn settle(&mut self, source: &mut impl Source) -> bool {
        if !self.is_unread && !self.apply_backlog(source) {
            return false;
        }
        if !self.is_unread && !self.read_stale(source) {
            return false;
        }
        if !self.is_unread && self.publish(false) {
            return true;
        }
        // A total that is out of range, or too many groups, also lead here. Postgres refuses those when it reads all
        // the rows at once, and says why.
        self.is_unread = true;
        let Some(subtotals) = self.read(None, source) else { return false };
        self.replace_all(&subtotals);
        if !self.publish(self.split.is_none()) {
            let Some(subtotals) = source.select(Select::default()) else { return false };
            self.replace_all(&subtotals);
            self.publish(true);
        }
        self.is_unread = false;
        true
    }

    /// The groups that may have changed from the last call to the last time that it was settled. Removals come first.
    pub fn take_changes(&mut self) -> Vec<RowChange> {
        if self.progress.settled.is_empty() {
            return Vec::new();
        }
        let settled = take(&mut Arc::make_mut(&mut self.progress).settled);
        let mut changes: Vec<_> =
            settled.into_iter().map(|(key, row)| RowChange { key: key.0[..].into(), row }).collect();
        changes.sort_by_key(|change| change.row.is_some());
        changes
    }

    pub fn size_bytes(&self) -> usize {
        let Progress { backlog, touched, .. } = &*self.progress;
        size_of::<Self>() + self.groups_bytes + backlog.size_bytes + touched.len() * ENTRY_BYTES
    }

    /// False while it waits.
    fn apply_backlog(&mut self, source: &mut impl Source) -> bool {
        if self.progress.backlog.is_empty() {
            return true;
        }
        match self.progress.backlog.difference(&self.reads, source) {
            Err(Undecided::Waiting) => return false,
            Err(Undecided::Unknown) => self.is_unread = true,
            Ok(difference) => {
                let progress = Arc::make_mut(&mut self.progress);
                progress.backlog = Backlog::default();
                progress.stale.extend(difference.undecided.iter().map(|row| self.layout.key_of(row)));
                for sign in [1, -1] {
                    for (Spelled(row), gain) in &difference.rows {
                        (0..gain * sign).for_each(|_| self.add_row(row, sign));
                    }
                }
            }
        }
        true
    }

    /// False while it waits.
    fn read_stale(&mut self, source: &mut impl Source) -> bool {
        let Progress { touched, stale, .. } = &*self.progress;
        let lost = touched.iter().filter(|key| self.groups[*key].group.has_lost_extreme());
        let keys: BTreeSet<_> = lost.map(|key| key.to_vec()).chain(stale.iter().cloned()).collect();
        if keys.is_empty() {
            return true;
        }
        let width = self.layout.key.len();
        if width == 0 || keys.len() > MAX_SELECTED_KEYS {
            self.is_unread = true;
            return true;
        }
        let Some(subtotals) = self.read(Some(keys.iter().cloned().collect()), source) else { return false };
        Arc::make_mut(&mut self.progress).stale.clear();
        self.replace(
            keys.iter(),
            subtotals.iter().filter(|row| row.get(..width).is_some_and(|key| keys.contains(key))),
        );
        true
    }

    /// The subtotals of those groups, or of all. Every part is asked for before any is waited for.
    fn read(&self, keys: Option<Vec<Row>>, source: &mut impl Source) -> Option<Vec<SharedRow>> {
        let parts = self.split.as_ref().map_or(vec![None], |split| split.parts.iter().cloned().map(Some).collect());
        let select = |part| source.select(Select { keys: keys.clone(), part, ..Select::default() });
        let answers: Vec<_> = parts.into_iter().map(select).collect();
        Some(answers.into_iter().collect::<Option<Vec<_>>>()?.concat())
    }

    fn replace_all(&mut self, subtotals: &[SharedRow]) {
        let progress = Arc::make_mut(&mut self.progress);
        (progress.backlog, progress.stale) = (Backlog::default(), BTreeSet::new());
        let known: Vec<_> = self.groups.keys().map(|key| key.to_vec()).collect();
        self.replace(known.iter().chain(self.layout.key.is_empty().then_some(&Row::new())), subtotals.iter());
    }

    fn replace<'a, 'b>(&mut self, keys: impl Iterator<Item = &'a Row>, subtotals: impl Iterator<Item = &'b SharedRow>) {
        keys.for_each(|key| self.change(key, |group, layout| *group = Group::new(layout)));
        let layout = self.layout.clone();
        for subtotal in subtotals.filter(|subtotal| layout.fits(subtotal)) {
            let key = subtotal[..self.layout.key.len()].to_vec();
            self.change(&key, |group, layout| group.add_subtotal(layout, subtotal));
        }
    }

    fn add_row(&mut self, row: &[Value], sign: i64) {
        let key = self.layout.key_of(row);
        self.change(&key, |group, layout| group.add_row(layout, &key, row, sign));
    }

    fn change(&mut self, key: &Row, change: impl FnOnce(&mut Group, &Layout)) {
        let entry = match self.groups.get_key_value_mut(key) {
            Some(found) => found,
            None => {
                let entry = Entry { group: Group::new(&self.layout), shown: None, size_bytes: 0, is_touched: false };
                self.groups.insert(Arc::new(key.clone()), Arc::new(entry));
                return self.change(key, change);
            }
        };
        let (key, entry) = (entry.0, Arc::make_mut(entry.1));
        if !std::mem::replace(&mut entry.is_touched, true) {
            Arc::make_mut(&mut self.progress).touched.push(key.clone());
        }
        change(&mut entry.group, &self.layout);
    }

    /// Makes the rows of the touched groups. If one has no result, it does nothing and is false, unless Postgres has
    /// just given these totals.
    fn publish(&mut self, is_read: bool) -> bool {
        if self.progress.touched.is_empty() {
            return true;
        }
        let (layout, touched) = (&*self.layout, &self.progress.touched);
        let rows: Vec<_> = touched.iter().map(|key| self.groups[key].group.row(layout)).collect();
        let gone = || touched.iter().filter(|key| self.groups[*key].group.is_empty()).count();
        let has_too_many = self.groups.len() > MAX_GROUPS && self.groups.len() - gone() > MAX_GROUPS;
        if !is_read && (has_too_many || rows.iter().any(Result::is_err)) {
            return false;
        }
        let Progress { touched, settled, .. } = Arc::make_mut(&mut self.progress);
        for (key, row) in take(touched).into_iter().zip(rows) {
            let entry = Arc::make_mut(self.groups.get_mut(&key).expect("a touched group stays until now"));
            let (row, spelled) = (row.ok().flatten(), entry.group.key(layout));
            let is_gone = spelled.is_none();
            let shown = spelled.filter(|_| row.is_some());
            let is_kept = |old: &SharedRow| shown.as_ref().is_some_and(|new| compare_spellings(old, new).is_eq());
            settled.extend(entry.shown.take().filter(|old| !is_kept(old)).map(|old| (Spelled(old), None)));
            settled.extend(shown.clone().map(|key| (Spelled(key), row.map(Arc::new))));
            let size_bytes = if is_gone { 0 } else { ENTRY_BYTES + entry.group.size_bytes() };
            self.groups_bytes = self.groups_bytes + size_bytes - entry.size_bytes;
            (entry.shown, entry.size_bytes, entry.is_touched) = (shown, size_bytes, false);
            if is_gone {
                self.groups.remove(&key);
            }
        }
        true
    }
}
