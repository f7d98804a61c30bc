//! What the log says about its changes, for undo and history. As with facts, only append.
//!
//! A write is logged as an `Author`, an `Intent` before each change, and an `End`. Plain SQL on a
//! table with history has only the `Author`. Each row of the log names its authors anew.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    Author(Author),
    Intent(Intent),
    End(End),
    /// Follows an `Author`: when the write was made, by its device's clock, in a `timestamptz`'s microseconds.
    DeviceTime(i64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Author {
    pub person: Person,
    /// Absent for plain SQL.
    pub write: Option<Write>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Person {
    pub role: String,
    /// The `sub` claim.
    pub user: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Write {
    /// Its author's name for it, which every turn of it bears.
    pub id: Option<String>,
    pub mutation: String,
    pub turn: Turn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Turn {
    First,
    Undo,
    Redo,
}

/// What the next change's two images do not tell. Cells go by their position in its shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub cause: Cause,
    /// The cells that an update assigned, whether or not that changed them.
    pub set: Vec<u16>,
    pub inc: Vec<u16>,
    /// The cells that decided whether the statement applied.
    pub guard: Vec<u16>,
    /// The time decided that too.
    pub is_timed: bool,
    /// It destroyed a value that is not captured, or a function inserted one.
    pub is_lossy: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The write's own statement, or a foreign key's action on it.
    #[default]
    Statement,
    Trigger,
    /// An undo that moves an inserted row to the trash.
    Withdrawal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// How many changes the write made, which tells whether the log still has them all.
    pub changes: u64,
    pub reversal: Reversal,
}

/// How a write can be undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reversal {
    Derived,
    None,
    /// By a call of another mutation. These are of the write's own call, and the contract has no kind.
    Compensated {
        contract: String,
        args: String,
    },
}

impl Turn {
    /// The name of the write that asks for this turn.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::First => None,
            Self::Undo => Some("ship:undo"),
            Self::Redo => Some("ship:redo"),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Undo, Self::Redo].into_iter().find(|turn| turn.name() == Some(name))
    }
}
