//! What only some schemas use. A feature's folder has its declaration, its checks and its run time.
//!
//! The lower layers reach these only through `hooks.rs`.

pub mod erasure;
mod history;
mod log_search;
mod patterns;
mod presence;
mod properties;
mod retention;
mod simulation;
mod templates;
mod text;
mod trees;
mod undo;

use crate::hooks::Feature;

/// Those that have hooks, in the order in which they are called. Text follows patterns, whose rows it reads.
pub const ALL: &[&dyn Feature] = &[
    &erasure::Erasure,
    &retention::Retention,
    &history::History,
    &undo::UndoRedo,
    &trees::Trees,
    &patterns::Patterns,
    &properties::Properties,
    &templates::Templates,
    &text::Text,
];
