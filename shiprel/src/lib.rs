//! ShipRel: the relational core that the extension, the fanout and the generator share.
//!
//! Nothing here does I/O or reads a clock.

pub mod access;
pub mod amendment;
pub mod authority;
pub mod commit;
pub mod contract;
pub mod demand;
pub mod digest;
mod eval;
pub mod expr;
pub mod extent;
pub mod fact;
pub mod filter;
pub mod format;
pub mod invariant;
pub mod kind;
pub mod manifest;
pub mod mark;
pub mod note;
pub mod past;
pub mod rpc;
pub mod seal;
pub mod text;
pub mod undo;
pub mod value;
pub mod wire;

pub use expr::Expr;
pub use manifest::Manifest;
pub use value::{Row, Value};
