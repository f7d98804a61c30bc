//! Finding a write or a row in the log again, through `ship.trail`, for undo and history.

pub mod search;
pub mod table;
