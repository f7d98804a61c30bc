//! A row of the log, split by who wrote what.

use std::rc::Rc;

use super::{Layout, Revision};
use crate::log::fact::{Fact, Kept, ShapeId};
use crate::log::note::{Author, Cause, End, Intent, Note, Write};

/// What one author did in one go: a turn of a write, or some plain SQL.
#[derive(Debug)]
pub struct Changeset {
    /// Of its last part, if it spans rows of the log.
    pub position: Position,
    pub author: Author,
    /// When its device says that it was made.
    pub device_at: Option<i64>,
    pub revisions: Vec<Revision>,
    /// How many changes were read, whatever came of them.
    pub changes: u64,
    /// Some of its own changes are no revisions: they have expired, are resets, or their table does not sync.
    pub has_gap: bool,
    pub end: Option<End>,
}

/// Orders the changesets that touch one row as they were committed. It is the id of a row of the log, then a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub i64);

impl Position {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);

    /// A row of the log is too small to hold more changesets than `index` can count.
    pub fn new(log_id: i64, index: u16) -> Self {
        Self(log_id << 16 | i64::from(index))
    }

    pub fn log_id(self) -> i64 {
        self.0 >> 16
    }
}

impl Changeset {
    /// The changesets in one row of the log. Changes with no author are left out.
    pub fn split(log_id: i64, facts: Vec<Kept>, mut layout: impl FnMut(ShapeId) -> Option<Rc<Layout>>) -> Vec<Self> {
        let (mut changesets, mut intent) = (Vec::<Self>::new(), Intent::default());
        for kept in facts {
            let open = changesets.last_mut().filter(|changeset| changeset.end.is_none());
            match (kept, open) {
                (Kept::Fact { fact: Fact::Note(Note::Author(author)), .. }, Some(open)) if open.author == author => {}
                (Kept::Fact { fact: Fact::Note(Note::Author(author)), .. }, _) => {
                    let position = Position::new(log_id, changesets.len() as u16);
                    changesets.push(Self {
                        position,
                        author,
                        device_at: None,
                        revisions: Vec::new(),
                        changes: 0,
                        has_gap: false,
                        end: None,
                    });
                }
                (Kept::Fact { fact: Fact::Note(Note::DeviceTime(at)), .. }, Some(open)) => open.device_at = Some(at),
                (Kept::Fact { fact: Fact::Note(Note::Intent(next)), .. }, _) => intent = next,
                (Kept::Fact { fact: Fact::Note(Note::End(end)), .. }, Some(open)) => open.end = Some(end),
                (Kept::Fact { fact, purged }, Some(open)) if let Some(shape) = fact.shape() => {
                    let intent = std::mem::take(&mut intent);
                    open.add(
                        intent.cause,
                        layout(shape).and_then(|layout| Revision::of(fact, purged, intent, &layout)),
                    );
                }
                (Kept::Expired, Some(open)) => open.add(std::mem::take(&mut intent).cause, None),
                _ => {}
            }
        }
        changesets.iter_mut().for_each(Self::net);
        changesets
    }

    /// Adds the changesets of a transaction's next row of the log to those of its earlier ones. Each
    /// that grew by it must then be [netted](Self::net).
    pub fn join(earlier: &mut Vec<Self>, later: Vec<Self>) {
        let mut later = later.into_iter().peekable();
        if let Some(open) = earlier.last_mut().filter(|open| open.end.is_none())
            && let Some(rest) = later.next_if(|rest| rest.author == open.author)
        {
            open.revisions.extend(rest.revisions);
            (open.position, open.end) = (rest.position, rest.end);
            open.changes += rest.changes;
            open.has_gap |= rest.has_gap;
        }
        earlier.extend(later);
    }

    pub fn net(&mut self) {
        self.revisions = Revision::net(std::mem::take(&mut self.revisions));
    }

    pub fn write(&self) -> Option<&Write> {
        self.author.write.as_ref()
    }

    pub fn write_id(&self) -> Option<&str> {
        self.write()?.id.as_deref()
    }

    fn add(&mut self, cause: Cause, revision: Option<Revision>) {
        self.changes += 1;
        self.has_gap |= revision.is_none() && cause != Cause::Trigger;
        self.revisions.extend(revision);
    }
}
