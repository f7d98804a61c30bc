//! Counts, sums, averages and extremes over the rows of a selection, by group.

mod accumulator;
mod backlog;
mod group;
mod number;
mod plan;
mod spelled;
mod split;
mod state;

pub use self::number::Excess;
pub use self::plan::{MAX_GROUPS, MAX_SUBTOTALS, TotalsPlan};
pub use self::split::{Equality, Split};
pub use self::state::Totals;
