//! One subscription's view, of either kind.

use std::sync::Arc;

use super::groups::Groups;
use super::rows::Rows;
use super::totals::Totals;
use super::{ContentHash, Noted, Plan, RowChange, Source};
use crate::Value;
use crate::log::commit::Change;
use crate::log::fact::ShapeId;

/// A settled view is cheap to copy, so an update works on a copy, and one that fails leaves no trace.
#[derive(Clone)]
pub struct View {
    plan: Arc<Plan>,
    outline: Option<ContentHash>,
    state: Arc<State>,
}

#[derive(Clone)]
enum State {
    Rows(Rows),
    Totals(Totals),
}

/// A view holds the rows of an included table that have one value in one cell.
pub struct Link<'a> {
    pub level: usize,
    pub shape: ShapeId,
    pub cell: usize,
    pub value: &'a Value,
}

impl View {
    /// It has read nothing yet.
    pub fn new(plan: Arc<Plan>) -> Self {
        let state = match &*plan {
            Plan::Rows(levels) => State::Rows(Rows::new(levels)),
            Plan::Totals(totals) => State::Totals(Totals::new(totals)),
        };
        Self { outline: plan.outline(), plan, state: Arc::new(state) }
    }

    /// A view of `plan`, which [extends](Plan::extends) its own. It starts from the rows that this one has settled on.
    pub fn extended(&self, plan: Arc<Plan>) -> Self {
        let State::Rows(rows) = &*self.state else { unreachable!("no plan extends one of totals") };
        Self { outline: plan.outline(), state: Arc::new(State::Rows(rows.extended(plan.levels()))), plan }
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// The same rows under another plan, if that differs at most in its limits. Settle it before it is used.
    pub fn resized(&self, plan: &Arc<Plan>) -> Option<Self> {
        if self.plan == *plan {
            return Some(Self { plan: plan.clone(), ..self.clone() });
        }
        let mut state = State::clone(&self.state);
        match (&mut state, &*self.plan, &**plan) {
            (State::Rows(rows), Plan::Rows(old), Plan::Rows(new)) if old.len() == new.len() => {
                for (at, (old, new)) in old.iter().zip(new).enumerate() {
                    old.is_like(new).then_some(())?;
                    if old.limit != new.limit {
                        rows.resize(at);
                    }
                }
            }
            _ => return None,
        }
        Some(Self { plan: plan.clone(), outline: plan.outline(), state: Arc::new(state) })
    }

    /// Two settled views with the same one hold the same rows, under plans that differ at most in their levels' filters.
    pub fn content(&self) -> Option<ContentHash> {
        let State::Rows(rows) = &*self.state else { return None };
        Some(ContentHash::of((self.outline?, rows.content())))
    }

    /// Its own plan over the rows of `other`, which must be right for that plan.
    pub fn with_rows_of(&self, other: &Self) -> Self {
        Self { plan: self.plan.clone(), outline: self.outline, state: other.state.clone() }
    }

    /// False only if noting the change would do nothing.
    pub fn concerns(&self, change: &Change) -> bool {
        match &*self.state {
            State::Rows(rows) => rows.concerns(self.plan.levels(), change),
            State::Totals(totals) => totals.concerns(change),
        }
    }

    /// Takes all the changes of one commit that concern it.
    pub fn note(&mut self, changes: &[&Noted]) {
        match Arc::make_mut(&mut self.state) {
            State::Rows(rows) => rows.note(self.plan.levels(), changes),
            State::Totals(totals) => changes.iter().for_each(|noted| totals.note(noted.change)),
        }
    }

    /// `source` shows the database after all the noted changes. False while the view waits for what it has asked.
    pub fn settle(&mut self, source: &mut impl Source) -> bool {
        match Arc::make_mut(&mut self.state) {
            State::Rows(rows) => rows.settle(self.plan.levels(), source),
            State::Totals(totals) => totals.settle(source),
        }
    }

    /// The rows that may have changed since the last call. Call it when the view is settled.
    ///
    /// Those of a window come in its order, which spares a client the sorting.
    pub fn take_changes(&mut self) -> Vec<RowChange> {
        match Arc::make_mut(&mut self.state) {
            State::Rows(rows) => rows.take_changes(self.plan.levels()),
            State::Totals(totals) => totals.take_changes(),
        }
    }

    pub fn size_bytes(&self) -> usize {
        match &*self.state {
            State::Rows(rows) => rows.size_bytes(),
            State::Totals(totals) => totals.size_bytes(),
        }
    }

    /// Calls `see` with each link that only one of two views has, and whether that is the new one. The lost links of a
    /// level come before any that it gains in their place.
    pub fn compare_links(old: Option<&Self>, new: Option<&Self>, mut see: impl FnMut(Link, bool)) {
        let depth = [old, new].into_iter().flatten().map(|view| view.plan.levels().len()).max().unwrap_or_default();
        for level in 1..depth {
            let mut see = |(shape, cell), value: &Value, is_new| see(Link { level, shape, cell, value }, is_new);
            match [old, new].map(|view| view?.linked(level)) {
                [Some((before, old)), Some((after, new))] if before == after => {
                    new.links_since(old).for_each(|(value, is_new)| see(after, value, is_new));
                }
                both => {
                    for (linked, is_new) in both.into_iter().zip([false, true]) {
                        let Some((column, groups)) = linked else { continue };
                        groups.links().for_each(|value| see(column, value, is_new));
                    }
                }
            }
        }
    }

    fn linked(&self, at: usize) -> Option<((ShapeId, usize), &Groups)> {
        let (State::Rows(rows), level) = (&*self.state, self.plan.levels().get(at)?) else { return None };
        Some(((level.selection.shape, level.link?.1), rows.groups(at)))
    }
}
