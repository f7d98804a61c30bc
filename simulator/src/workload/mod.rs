//! Seeded queries, writes and changes of access for any schema.

pub mod arguments;
pub mod calls;
