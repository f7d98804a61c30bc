//! Safe forms of the Postgres facilities that pgrx leaves raw. Nothing here knows of declarations.

pub mod cache;
pub mod catch;
pub mod codec;
pub mod convert;
pub mod deadline;
pub mod deferred;
pub mod entry;
pub mod error;
pub mod invalidation;
pub mod memory;
pub mod oid;
pub mod planner;
pub mod problem;
pub mod select;
pub mod session;
pub mod statement;
