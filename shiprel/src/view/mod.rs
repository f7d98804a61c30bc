//! Results that no filter over one row can keep current: windows, totals, and rows that other tables' rows decide.
//!
//! A view follows commits by itself where their facts are enough. Otherwise it says what it needs from Postgres.

mod plan;
mod selection;
mod source;
pub mod totals;

pub use self::plan::*;
pub use self::selection::*;
pub use self::source::*;
