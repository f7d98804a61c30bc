//! ShipRel: the relational core that the extension, the fanout and the generator share.
//!
//! Nothing here does I/O or reads a clock.

pub mod access;

pub mod expr;
pub mod format;
pub mod history;
pub mod kinds;
pub mod log;
pub mod manifest;
pub mod model;
pub mod protocol;
pub mod text;
pub mod undo;
pub mod value;
pub mod view;

pub use expr::Expr;
pub use manifest::Manifest;
pub use value::{Row, Value};
