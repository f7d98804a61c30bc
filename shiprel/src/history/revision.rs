//! What happened to one row.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Image, Layout};
use crate::log::commit::Chains;
use crate::log::fact::{Fact, Version};
use crate::log::note::{Cause, Intent};

pub type Columns = BTreeSet<String>;

/// It has one image at least. The other fields are those of an [`Intent`].
#[derive(Clone, Debug)]
pub struct Revision {
    pub before: Option<Image>,
    pub after: Option<Image>,
    pub cause: Cause,
    pub set: Columns,
    pub inc: Columns,
    pub guard: Columns,
    pub is_timed: bool,
    pub is_lossy: bool,
    /// The cells that an update changed, if they have been erased since.
    erased: Columns,
    replaced: Option<Version>,
    made: Option<Version>,
}

impl Revision {
    /// Nothing, unless `fact` is about a row.
    pub fn of(fact: Fact, purged: Vec<u16>, intent: Intent, layout: &Rc<Layout>) -> Option<Self> {
        let named = |cells: &[u16]| -> Columns {
            cells.iter().filter_map(|cell| layout.columns.get(usize::from(*cell))?.clone()).collect()
        };
        let mut erased = Vec::new();
        let (old, new) = match fact {
            Fact::Insert { made, row, .. } => (None, Some((made, row))),
            Fact::Delete { replaced, row, .. } => (Some((replaced, row)), None),
            Fact::Update { replaced, made, row, before, .. } => {
                erased.extend(before.iter().map(|(cell, _)| *cell).filter(|cell| purged.contains(cell)));
                (Some((replaced, crate::log::fact::row_before(&row, before))), Some((made, row)))
            }
            _ => return None,
        };
        let ((replaced, before), (made, after)) = (old.unzip(), new.unzip());
        let image = |cells| Image { layout: layout.clone(), cells, purged: purged.clone() };
        Some(Self {
            before: before.map(image),
            after: after.map(image),
            cause: intent.cause,
            set: named(&intent.set),
            inc: named(&intent.inc),
            guard: named(&intent.guard),
            is_timed: intent.is_timed,
            is_lossy: intent.is_lossy,
            erased: named(&erased),
            replaced,
            made,
        })
    }

    /// The row as it was left, or else as it was found.
    pub fn image(&self) -> &Image {
        self.after.as_ref().or(self.before.as_ref()).expect("a revision has an image")
    }

    /// The columns that an update gave other values.
    pub fn changed(&self) -> Columns {
        let both = self.before.iter().zip(&self.after);
        both.flat_map(|(before, after)| after.differences(before)).chain(&self.erased).cloned().collect()
    }

    /// One revision for each row, in place of the steps that one transaction took with it.
    pub fn net(steps: Vec<Self>) -> Vec<Self> {
        let place = |step: &Self, version: Option<Version>| Some((step.image().table().id, version?));
        let chains = Chains::new(&steps, |step| (place(step, step.replaced), place(step, step.made)));
        let mut steps: Vec<_> = steps.into_iter().map(Some).collect();
        let whole = chains.iter().filter_map(|(first, rest)| {
            let first = steps[first].take()?;
            Some(rest.filter_map(|next| steps[next].take()).fold(first, Self::then))
        });
        whole.filter(|revision| revision.before.is_some() || revision.after.is_some()).collect()
    }

    /// This step and the next, as one.
    pub(crate) fn then(mut self, next: Self) -> Self {
        // Whoever made or removed the row answers for the whole.
        if next.after.is_none() || (self.before.is_some() && self.cause == Cause::Trigger) {
            self.cause = next.cause;
        }
        (self.after, self.made) = (next.after, next.made);
        self.set.extend(next.set);
        self.inc.extend(next.inc);
        self.inc.retain(|column| !self.set.contains(column));
        self.guard.extend(next.guard);
        self.erased.extend(next.erased);
        self.is_timed |= next.is_timed;
        self.is_lossy |= next.is_lossy;
        self
    }
}
