//! What a database declares, as the generator sees it.

mod aggregate;
pub mod contract;
mod declarations;
mod definition;
pub mod extent;
mod mutation;
mod name;
mod pattern;
mod query;
mod signature;
mod table;

pub use self::aggregate::*;
pub use self::declarations::*;
pub use self::mutation::*;
pub use self::name::*;
pub use self::pattern::*;
pub use self::query::*;
pub use self::signature::*;
pub use self::table::*;
