//! One write as the log has it, with its undos and redos.

use serde::Deserialize;

use crate::history::Changeset;
use crate::log::note::{End, Turn};

/// The arguments of an undo or a redo.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub writes: Option<Vec<String>>,
}

/// A write, and each undo and redo of it since.
pub struct Turns(pub(super) Vec<Changeset>);

impl Turns {
    /// `changesets` are those that bear one id, oldest first. If the id was used again, it names the later write.
    pub fn of(mut changesets: Vec<Changeset>) -> Option<Self> {
        changesets.retain(|changeset| changeset.end.is_some());
        let first = changesets.iter().rposition(|changeset| turn(changeset) == Some(Turn::First))?;
        changesets.drain(..first);
        changesets.iter_mut().for_each(Changeset::net);
        Some(Self(changesets))
    }

    pub fn first(&self) -> &Changeset {
        &self.0[0]
    }

    pub fn latest(&self) -> &Changeset {
        &self.0[self.0.len() - 1]
    }

    pub fn mutation(&self) -> &str {
        self.first().write().map_or("", |write| &write.mutation)
    }

    pub fn end(&self) -> &End {
        self.first().end.as_ref().expect("only whole passages are kept")
    }

    /// The turn that can come next.
    pub fn next(&self) -> Turn {
        if turn(self.latest()) == Some(Turn::Undo) { Turn::Redo } else { Turn::Undo }
    }
}

fn turn(changeset: &Changeset) -> Option<Turn> {
    changeset.write().map(|write| write.turn)
}
