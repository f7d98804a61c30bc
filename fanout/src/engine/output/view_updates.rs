//! Updates a view once for all the users who would get the same from it, though their plans differ.
//!
//! Two views go the same way if they hold the same, take the same changes, and their filters agree on every row that
//! is looked at. So a policy that names the user costs nothing while no row at hand turns on it.

use rustc_hash::FxHashMap;
use shiprel::Value;
use shiprel::log::fact::ShapeId;
use shiprel::view::{
    ContentHash, Lookups, NoSource, Noted, Plan, Select, SharedRows, Source, Undecided, Verdict, View,
};

use super::delta::Delta;
use super::view::{Renderer, SentView};

/// The changes that it is given must outlast it, since it knows them by their addresses.
#[derive(Default)]
pub struct ViewUpdates {
    pub renderer: Renderer,
    ids: FxHashMap<Key, UpdateId>,
    all: Vec<Update>,
}

#[derive(Clone, Copy)]
pub struct UpdateId(usize);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    content: ContentHash,
    changes: Vec<usize>,
    verdicts: Vec<Verdict>,
}

/// It has the plan of the view that came first.
struct Update {
    stage: Stage,
    looked_up: Vec<(ShapeId, SharedRows)>,
    has_read: bool,
}

enum Stage {
    Ready(View),
    Waiting(View),
    /// A select runs as one user.
    NeedsSelect,
    Settled(SentView, Box<Delta>),
}

pub enum Outcome {
    Settled {
        sent: SentView,
        delta: Box<Delta>,
        has_read: bool,
    },
    Waiting,
    /// This view must be updated by itself.
    Apart,
}

impl ViewUpdates {
    /// After the changes of one commit that concern it. Nothing, if it cannot tell without Postgres.
    pub fn after(&mut self, old: &SentView, changes: &[&Noted]) -> Option<(SentView, Delta)> {
        let Some(id) = self.join(old, &[changes]) else {
            let mut view = old.view.clone();
            view.note(changes);
            let is_settled = view.settle(&mut NoSource);
            return is_settled.then(|| old.followed_by(old.grant.clone(), view, false, &mut self.renderer));
        };
        let Outcome::Settled { sent, delta, .. } = self.settle(id, old, &mut NoSource) else { return None };
        Some((sent, *delta))
    }

    /// Takes all that concerns the view, commit by commit. Nothing, if it is of a kind that shares no updates.
    pub fn join(&mut self, old: &SentView, commits: &[&[&Noted]]) -> Option<UpdateId> {
        let changes = || commits.iter().copied().flatten().map(|noted| noted.change);
        let (content, plan) = (old.content?, old.view.plan());
        let verdicts = changes().flat_map(|change| change.images().flat_map(|row| plan.verdicts(change.shape, row)));
        let addresses = changes().map(|change| std::ptr::from_ref(change).addr());
        let key = Key { content, changes: addresses.collect(), verdicts: verdicts.collect() };
        Some(*self.ids.entry(key).or_insert_with(|| {
            let mut view = old.view.clone();
            commits.iter().for_each(|changes| view.note(changes));
            self.all.push(Update { stage: Stage::Ready(view), looked_up: Vec::new(), has_read: false });
            UpdateId(self.all.len() - 1)
        }))
    }

    /// `old` is a view that has joined that update.
    pub fn settle(&mut self, UpdateId(at): UpdateId, old: &SentView, lookups: &mut impl Lookups) -> Outcome {
        let Update { stage, looked_up, has_read } = &mut self.all[at];
        if let Stage::Ready(view) = stage {
            let plan = view.plan().clone();
            let mut source = Recorder { lookups, plan: &plan, looked_up, has_read, needs_select: false };
            *stage = match view.settle(&mut source) {
                true => {
                    let (sent, delta) = old.followed_by(old.grant.clone(), view.clone(), false, &mut self.renderer);
                    Stage::Settled(sent, Box::new(delta))
                }
                false if source.needs_select => Stage::NeedsSelect,
                false => Stage::Waiting(view.clone()),
            };
        }
        match stage {
            Stage::Settled(sent, delta) if agree(sent.view.plan(), old.view.plan(), looked_up) => {
                Outcome::Settled { sent: old.with_rows_of(sent), delta: delta.clone(), has_read: *has_read }
            }
            Stage::Settled(..) | Stage::NeedsSelect => Outcome::Apart,
            Stage::Ready(_) | Stage::Waiting(_) => Outcome::Waiting,
        }
    }

    /// Call it when more has been looked up.
    pub fn wake(&mut self) {
        for Update { stage, .. } in &mut self.all {
            if let Stage::Waiting(view) = stage {
                *stage = Stage::Ready(view.clone());
            }
        }
    }
}

fn agree(one: &Plan, other: &Plan, looked_up: &[(ShapeId, SharedRows)]) -> bool {
    let mut rows = looked_up.iter().flat_map(|(shape, rows)| rows.iter().map(|row| (*shape, row)));
    rows.all(|(shape, row)| one.verdicts(shape, row).eq(other.verdicts(shape, row)))
}

/// Keeps the rows that the plan's own filters may be asked about.
struct Recorder<'a, L> {
    lookups: &'a mut L,
    plan: &'a Plan,
    looked_up: &'a mut Vec<(ShapeId, SharedRows)>,
    has_read: &'a mut bool,
    needs_select: bool,
}

impl<L: Lookups> Lookups for Recorder<'_, L> {
    fn rows(&mut self, shape: ShapeId, cell: usize, value: &Value) -> Result<SharedRows, Undecided> {
        *self.has_read = true;
        let rows = self.lookups.rows(shape, cell, value)?;
        if self.plan.levels().iter().any(|level| level.selection.shape == shape) {
            self.looked_up.push((shape, rows.clone()));
        }
        Ok(rows)
    }
}

impl<L: Lookups> Source for Recorder<'_, L> {
    fn select(&mut self, _: Select) -> Option<SharedRows> {
        self.needs_select = true;
        None
    }
}
