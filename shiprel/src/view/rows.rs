//! Keeps the rows of a chain of levels current.
//!
//! Changes are only noted, and judged when the view settles. So no version between two settled states is ever shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::groups::{Edge, Entry, Groups};
use super::place::Place;
use super::{ContentHash, Dirty, Key, Level, Noted, RowChange, Select, SharedRow, Source, Undecided};
use crate::Value;
use crate::log::commit::Change;

/// With more changed rows than this, and than it holds, a level is read again.
const MAX_CANDIDATES: usize = 2000;

#[derive(Clone)]
pub struct Rows {
    /// One for each level.
    states: Vec<State>,
    /// The rows of the last level that may have changed, by their keys.
    changes: BTreeMap<Key, Option<SharedRow>>,
}

#[derive(Clone, Default)]
struct State {
    groups: Groups,
    /// Which of the `outgoing` values of the level before is the link to this one.
    incoming: usize,
    /// The latest version of each changed row, by its key.
    candidates: BTreeMap<Key, Candidate>,
    dirty: Dirty,
}

#[derive(Clone)]
enum Candidate {
    Gone,
    /// It was held, and none of the cells that decide that has changed.
    Member(SharedRow),
    Unjudged(SharedRow),
}

impl Rows {
    pub fn new(levels: &[Level]) -> Self {
        let mut first = State::default();
        first.groups.add_parent(&Value::Null);
        Self { states: vec![first], changes: BTreeMap::new() }.extended(levels)
    }

    /// The rows that it has of the first of `levels`, with the later levels still to be read.
    pub fn extended(&self, levels: &[Level]) -> Self {
        let mut states = self.states.clone();
        for at in states.len()..levels.len() {
            let is_link = |cell: &usize| levels[at].link.is_some_and(|(link, _)| link == *cell);
            let incoming = levels[at - 1].outgoing.iter().position(is_link).expect("a link is an outgoing cell");
            let mut state = State { incoming, ..State::default() };
            states[at - 1].groups.entries().for_each(|parent| state.add_parent(parent));
            states.push(state);
        }
        Self { states, changes: BTreeMap::new() }
    }

    pub fn groups(&self, level: usize) -> &Groups {
        &self.states[level].groups
    }

    pub fn size_bytes(&self) -> usize {
        self.states.iter().map(|state| state.groups.size_bytes).sum()
    }

    pub fn content(&self) -> Vec<ContentHash> {
        self.states.iter().map(|state| state.groups.content).collect()
    }

    /// Call it when the limit of this level has changed.
    pub fn resize(&mut self, level: usize) {
        let groups = &mut self.states[level].groups;
        groups.touched = groups.links().cloned().collect();
    }

    pub fn concerns(&self, levels: &[Level], change: &Change) -> bool {
        levels.iter().zip(&self.states).any(|(level, state)| {
            level.selection.is_related_to(change)
                || (change.shape == level.selection.shape && change.images().any(|row| state.may_hold(level, row)))
        })
    }

    /// The changes are those of one commit.
    pub fn note(&mut self, levels: &[Level], changes: &[&Noted]) {
        for (at, level) in levels.iter().enumerate() {
            let state = &mut self.states[at];
            changes.iter().for_each(|noted| state.dirty.note(&level.selection, noted.change));
            state.note(level, changes);
            if state.candidates.len() > MAX_CANDIDATES.max(state.groups.len()) {
                self.unread(at);
            }
        }
    }

    /// False while it waits for something that it has asked `source` for.
    pub fn settle(&mut self, levels: &[Level], source: &mut impl Source) -> bool {
        (0..levels.len()).all(|at| {
            self.drop_orphans(at);
            self.find_dirty_rows(levels, at, source) && self.judge(levels, at, source) && self.fill(levels, at, source)
        })
    }

    pub fn take_changes(&mut self, levels: &[Level]) -> Vec<RowChange> {
        let changes = std::mem::take(&mut self.changes).into_iter().map(|(key, row)| RowChange { key, row });
        let mut changes = Vec::from_iter(changes);
        if let [Level { order, limit: Some(_), .. }] = levels {
            changes.sort_by_cached_key(|change| change.row.as_ref().map(|row| Place::of(row, order)));
        }
        changes
    }

    fn drop_orphans(&mut self, at: usize) {
        for link in self.states[at].groups.take_orphans() {
            self.empty(at, &link);
            self.states[at].groups.forget(&link);
        }
    }

    fn find_dirty_rows(&mut self, levels: &[Level], at: usize, source: &mut impl Source) -> bool {
        let (level, state) = (&levels[at], &mut self.states[at]);
        if state.dirty.is_empty() {
            return true;
        }
        match state.dirty.rows(&level.selection, source) {
            Ok(rows) => {
                state.candidates.extend(rows.into_iter().map(|row| (level.key_of(&row), Candidate::Unjudged(row))));
                state.dirty = Dirty::default();
            }
            Err(Undecided::Unknown) => self.unread(at),
            Err(Undecided::Waiting) => return false,
        }
        true
    }

    fn judge(&mut self, levels: &[Level], at: usize, source: &mut impl Source) -> bool {
        let level = &levels[at];
        let (mut open, mut is_waiting) = (BTreeMap::new(), false);
        for (key, candidate) in std::mem::take(&mut self.states[at].candidates) {
            let covers = |row: &SharedRow| self.states[at].groups.covers(level, row);
            match candidate {
                Candidate::Member(row) if covers(&row) => drop(self.put(levels, at, row)),
                Candidate::Unjudged(row) if covers(&row) => match level.selection.holds(&row, source) {
                    Ok(true) => drop(self.put(levels, at, row)),
                    Ok(false) => self.remove(at, &key),
                    Err(why) => {
                        is_waiting |= why == Undecided::Waiting;
                        open.insert(key, row);
                    }
                },
                _ => self.remove(at, &key),
            }
        }
        if open.is_empty() {
            return true;
        }
        let parents = open.values().map(|row| level.link_of(row).clone()).collect();
        let select = Select { keys: Some(open.keys().map(|key| key.to_vec()).collect()), ..level.select(parents) };
        let Some(members) = (!is_waiting).then(|| source.select(select)).flatten() else {
            self.states[at].candidates = open.into_iter().map(|(key, row)| (key, Candidate::Unjudged(row))).collect();
            return false;
        };
        open.keys().for_each(|key| self.remove(at, key));
        members.iter().for_each(|row| drop(self.put(levels, at, row.clone())));
        true
    }

    /// Reads the groups that are new or too short, and cuts those that are too long.
    fn fill(&mut self, levels: &[Level], at: usize, source: &mut impl Source) -> bool {
        let level = &levels[at];
        let (least, most) = level.bounds().unzip();
        let (mut unread, mut selects, mut is_waiting) = (BTreeSet::new(), Vec::new(), false);
        for link in self.states[at].groups.touched.clone() {
            let group = self.states[at].groups.get(&link).expect("it has a parent").clone();
            match &group.edge {
                _ if let Some(most) = most.filter(|most| group.count > *most) => self.cut(at, &link, most),
                _ if least.is_some_and(|least| group.count >= least) => {}
                Edge::End => {}
                Edge::Through(last) => {
                    let (after, limit) = (Some(last.place.values(&level.order)), most.map(|most| most - group.count));
                    selects.push(Select { after, limit, ..level.select([link].into()) });
                }
                Edge::Unread => match self.look_up(levels, at, &link, source) {
                    Ok(()) => {}
                    Err(Undecided::Waiting) => is_waiting = true,
                    Err(Undecided::Unknown) => drop(unread.insert(link)),
                },
            }
        }
        selects.extend((!unread.is_empty() && !is_waiting).then(|| Select { limit: most, ..level.select(unread) }));
        for select in selects {
            match source.select(select.clone()) {
                Some(rows) => self.extend(levels, at, &select, &rows),
                None => is_waiting = true,
            }
        }
        if !is_waiting {
            self.states[at].groups.touched.clear();
        }
        !is_waiting
    }

    /// Reads a whole group in the way that all users can share.
    fn look_up(
        &mut self,
        levels: &[Level],
        at: usize,
        link: &Value,
        source: &mut impl Source,
    ) -> Result<(), Undecided> {
        let Level { selection, link: Some((_, cell)), limit: None, .. } = &levels[at] else {
            return Err(Undecided::Unknown);
        };
        let rows = source.rows(selection.shape, *cell, link)?;
        let verdicts: Vec<_> = rows.iter().map(|row| selection.holds(row, source)).collect();
        verdicts.iter().filter_map(|verdict| verdict.err()).max().map_or(Ok(()), Err)?;
        for (row, _) in rows.iter().zip(verdicts).filter(|(_, verdict)| *verdict == Ok(true)) {
            self.put(levels, at, row.clone());
        }
        self.states[at].groups.set_edge(link, Edge::End);
        Ok(())
    }

    fn extend(&mut self, levels: &[Level], at: usize, select: &Select, rows: &[SharedRow]) {
        let mut found = BTreeMap::<Value, Vec<Arc<Entry>>>::new();
        for row in rows {
            let entry = self.put(levels, at, row.clone());
            found.entry(entry.link.clone()).or_default().push(entry);
        }
        for link in if levels[at].link.is_some() { &select.parents[..] } else { &[Value::Null] } {
            let entries = found.remove(link).filter(|entries| Some(entries.len()) == select.limit);
            let edge = entries.and_then(|entries| entries.into_iter().max()).map_or(Edge::End, Edge::Through);
            self.states[at].groups.set_edge(link, edge);
        }
    }

    fn cut(&mut self, at: usize, link: &Value, most: usize) {
        let mut tail = self.states[at].groups.tail(link, most - 1);
        let edge = Edge::Through(tail.remove(0));
        tail.iter().for_each(|entry| self.remove(at, &entry.key));
        self.states[at].groups.set_edge(link, edge);
    }

    /// Has a level read again.
    fn unread(&mut self, at: usize) {
        for link in self.states[at].groups.links().cloned().collect::<Vec<_>>() {
            self.empty(at, &link);
        }
        let State { candidates, dirty, .. } = &mut self.states[at];
        (*candidates, *dirty) = Default::default();
    }

    fn empty(&mut self, at: usize, link: &Value) {
        self.states[at].groups.tail(link, 0).iter().for_each(|entry| self.remove(at, &entry.key));
        self.states[at].groups.set_edge(link, Edge::Unread);
    }

    fn put(&mut self, levels: &[Level], at: usize, row: SharedRow) -> Arc<Entry> {
        let level = &levels[at];
        let outgoing = level.outgoing.iter().map(|cell| row[*cell].clone()).collect();
        let (link, place, key) = (level.link_of(&row).clone(), Place::of(&row, &level.order), level.key_of(&row));
        let entry = Arc::new(Entry::new(link, place, key, outgoing));
        let is_same = self.states[at].groups.is_held_as(&entry);
        if is_same == Some(false) {
            self.remove(at, &entry.key);
        }
        if is_same != Some(true) {
            self.states[at].groups.insert(entry.clone());
            self.states.get_mut(at + 1).into_iter().for_each(|next| next.add_parent(&entry));
        }
        if at + 1 == self.states.len() {
            self.changes.insert(entry.key.clone(), Some(row));
        }
        entry
    }

    fn remove(&mut self, at: usize, key: &[Value]) {
        let Some(entry) = self.states[at].groups.remove(key) else { return };
        match self.states.get_mut(at + 1) {
            Some(next) => next.remove_parent(&entry),
            None => drop(self.changes.insert(entry.key.clone(), None)),
        }
    }
}

impl State {
    fn add_parent(&mut self, parent: &Entry) {
        if !parent.outgoing[self.incoming].is_null() {
            self.groups.add_parent(&parent.outgoing[self.incoming]);
        }
    }

    fn remove_parent(&mut self, parent: &Entry) {
        if !parent.outgoing[self.incoming].is_null() {
            self.groups.remove_parent(&parent.outgoing[self.incoming]);
        }
    }

    /// True of every row that is held or is a candidate, in the version that was last noted.
    fn may_hold(&self, level: &Level, row: &[Value]) -> bool {
        self.groups.covers(level, row) && level.selection.filter.may_match(row)
    }

    /// Every old version goes before any new one arrives, since keys can be swapped.
    fn note(&mut self, level: &Level, changes: &[&Noted]) {
        let mut arrivals = Vec::new();
        for noted in changes.iter().filter(|noted| noted.change.shape == level.selection.shape) {
            let Change { old, new, .. } = noted.change;
            let was_member = old.as_ref().filter(|old| self.may_hold(level, old)).is_some_and(|old| {
                let key = level.key_of(old);
                let is_held = self.groups.has(&key);
                self.candidates.insert(key, Candidate::Gone).map_or(is_held, |it| matches!(it, Candidate::Member(_)))
            });
            if let Some(row) = new.as_ref().filter(|new| self.may_hold(level, new)).and_then(|_| noted.new_row()) {
                // Access to an included row can rest on its link.
                let deciding = || level.selection.cells().into_iter().chain(level.link.map(|(_, cell)| cell));
                let is_member = was_member && !noted.change.alters(deciding());
                arrivals
                    .push((level.key_of(&row), if is_member { Candidate::Member } else { Candidate::Unjudged }(row)));
            }
        }
        self.candidates.extend(arrivals);
    }
}
