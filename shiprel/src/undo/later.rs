//! What has happened to some rows since a write.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::history::{Changeset, Columns, Position};
use crate::log::mark::RowId;
use crate::log::note::{Cause, Person, Turn};

/// As one person sees it. Of plain SQL it knows only what was done to tables with history.
pub struct Later {
    me: Person,
    rows: FxHashMap<RowId, Record>,
    /// How many edits of those rows it has been told of.
    pub edits: usize,
}

#[derive(Default)]
struct Record {
    /// The edits of other people, less those that they have undone.
    standing: Vec<Touch>,
    drifting: Columns,
    is_withdrawn: bool,
}

struct Touch {
    position: Position,
    write: Option<(Person, String)>,
    fields: Columns,
}

/// What stands in the way of undoing a write to one row.
#[derive(Debug, Default)]
pub struct Contest {
    /// Someone else has written to the row.
    pub is_touched: bool,
    /// The fields that they assigned, to whatever value.
    pub fields: Columns,
    /// The columns that triggers change as the row is edited, such as the time of the last edit.
    pub drifting: Columns,
}

impl Later {
    pub fn new(me: Person, rows: FxHashSet<RowId>) -> Self {
        Self { me, rows: rows.into_iter().map(|row| (row, Record::default())).collect(), edits: 0 }
    }

    /// Changesets come oldest first.
    pub fn add(&mut self, changeset: &Changeset) {
        let (person, turn) = (&changeset.author.person, changeset.write().map(|write| write.turn));
        let write = changeset.write_id().map(|id| (person.clone(), id.to_owned()));
        for revision in &changeset.revisions {
            let Some(record) = revision.before.as_ref().and_then(|before| self.rows.get_mut(&before.id())) else {
                continue;
            };
            self.edits += 1;
            let fields = match turn {
                _ if revision.after.is_none() => revision.image().columns().cloned().collect(),
                Some(_) => &revision.set | &revision.inc,
                None => revision.changed(),
            };
            record.drifting.extend(&revision.changed() - &fields);
            record.is_withdrawn = *person == self.me && revision.cause == Cause::Withdrawal;
            if turn == Some(Turn::Undo) {
                record.standing.retain(|touch| touch.write != write);
            } else if *person != self.me {
                record.standing.push(Touch { position: changeset.position, write: write.clone(), fields });
            }
        }
    }

    pub fn contest(&self, row: &RowId, since: Position) -> Contest {
        let Some(Record { standing, drifting, .. }) = self.rows.get(row) else { return Contest::default() };
        let later = &standing[standing.partition_point(|touch| touch.position <= since)..];
        let fields = later.iter().flat_map(|touch| &touch.fields).cloned().collect();
        Contest { is_touched: !later.is_empty(), fields, drifting: drifting.clone() }
    }

    /// Whether the last thing to happen to the row was that I undid its insert, into the trash.
    pub fn is_withdrawn(&self, row: &RowId) -> bool {
        self.rows.get(row).is_some_and(|record| record.is_withdrawn)
    }
}
