//! Results that no filter over one row can keep current: windows, totals, and rows that other tables' rows decide.
//!
//! A view follows commits by itself where their facts are enough. Otherwise it says what it needs from Postgres.

mod content_hash;
mod groups;
mod place;
mod plan;
mod rows;
mod selection;
mod source;
mod state;
pub mod totals;

pub use self::content_hash::ContentHash;
pub use self::plan::*;
pub use self::selection::*;
pub use self::source::*;
pub use self::state::*;
