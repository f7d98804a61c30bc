//! The inverse of a write, and what remains of it after what others have done since.

mod deleted;
mod edit;
mod later;
mod plan;
mod removal;
mod turns;

pub use self::edit::*;
pub use self::later::*;
pub use self::plan::*;
pub use self::removal::*;
pub use self::turns::*;
