//! Postgres's analysed trees as owned values, read from and written to its own text for them.
//!
//! Only this folder names a tag or a field. [`Node::read`] checks a whole tree against `nodes.rs` and refuses one that
//! has an unknown tag, or lacks a field that is read. So an accessor has no default to fall back on.
//!
//! To read another field or node, add it to `nodes.rs`.

pub mod analyzer;
mod expression;
mod field;
mod function;
mod moments;
mod node_types;
mod nodes;
mod query;
mod read;
#[cfg(any(test, feature = "pg_test"))]
mod renamed_fields;
mod rewrite;
mod text;
mod walk;

pub use self::field::BoolOp;
pub use self::moments::MOMENTS;
pub use self::nodes::*;
pub use self::text::Node;
