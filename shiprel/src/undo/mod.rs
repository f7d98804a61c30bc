//! The inverse of a write, and what remains of it after what others have done since.

mod deleted;
mod edit;
mod later;
mod plan;
mod removal;

use serde::Deserialize;

pub use self::edit::Edit;
pub use self::later::{Contest, Later};
pub use self::plan::{Condition, Obstacle, Plan, Withdrawal};
pub use self::removal::{Fate, Removal};
use crate::note::{End, Turn};
use crate::past::Passage;

/// The arguments of an undo or a redo.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub writes: Option<Vec<String>>,
}

/// A write, and each undo and redo of it since.
pub struct Turns(Vec<Passage>);

impl Turns {
    /// `passages` are those that bear one id, oldest first. If the id was used again, it names the later write.
    pub fn of(mut passages: Vec<Passage>) -> Option<Self> {
        passages.retain(|passage| passage.end.is_some());
        let first = passages.iter().rposition(|passage| turn(passage) == Some(Turn::First))?;
        passages.drain(..first);
        passages.iter_mut().for_each(Passage::net);
        Some(Self(passages))
    }

    pub fn first(&self) -> &Passage {
        &self.0[0]
    }

    pub fn latest(&self) -> &Passage {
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

fn turn(passage: &Passage) -> Option<Turn> {
    passage.write().map(|write| write.turn)
}
