//! The refusals of undo and redo. None tells more than that the caller's own write cannot be turned.

use pgrx::PgSqlErrorCode;
use shiprel::log::note::Turn;
use shiprel::undo::{Obstacle, Turns};

use crate::pg::error::raise;

/// Refuses a write's next turn.
#[derive(Clone, Copy)]
pub struct Refuser<'a>(pub &'a Turns);

impl Refuser<'_> {
    pub fn impossible(self, why: &str) -> ! {
        self.refuse(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, why)
    }

    pub fn obstructed(self, obstacle: Obstacle) -> ! {
        self.impossible(match obstacle {
            Obstacle::Gap => "the log does not have all that it changed",
            Obstacle::Lossy => "it changed data that does not sync",
            Obstacle::Purge => "it purged a row",
            Obstacle::Erased => "its data has been erased",
            Obstacle::Timed => "its condition reads the time",
        })
    }

    /// One answer for a row that is gone, one that is hidden and one that may not be written.
    pub fn out_of_reach(self) -> ! {
        self.refuse(PgSqlErrorCode::ERRCODE_NO_DATA_FOUND, "a row is missing, or not yours")
    }

    fn refuse(self, code: PgSqlErrorCode, why: &str) -> ! {
        raise(code, format!("cannot {} mutation \"{}\": {why}", verb(self.0.next()), self.0.mutation()), None)
    }
}

pub fn verb(turn: Turn) -> &'static str {
    if turn == Turn::Redo { "redo" } else { "undo" }
}

pub fn bad_arguments(turn: Turn, why: &str) -> ! {
    let message =
        format!("the arguments of \"ship:{}\" must be an object with a list of \"writes\": {why}", verb(turn));
    raise(PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE, message, None)
}

pub fn too_large(what: &str, turn: Turn) -> ! {
    raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("the {} {what}", verb(turn)), None)
}

pub fn nothing_due(turn: Turn) -> ! {
    let hint = "Name the key of a write that this role and user made with ship.mutate, and that the log still has.";
    raise(PgSqlErrorCode::ERRCODE_NO_DATA_FOUND, format!("there is no such write to {}", verb(turn)), Some(hint))
}
