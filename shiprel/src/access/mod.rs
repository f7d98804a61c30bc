//! Row security in the form that the fanout routes by: a table's rule, one user's grant under it, and what changes that.

mod deadline;
mod demand;
mod dependency;
mod dirty_keys;
mod grant;
mod partial_resync;
mod refresh;
mod rule;
mod scope;

pub use self::deadline::*;
pub use self::demand::*;
pub use self::dependency::*;
pub use self::dirty_keys::*;
pub use self::grant::*;
pub use self::partial_resync::*;
pub use self::refresh::*;
pub use self::rule::*;
pub use self::scope::*;
