//! Binds a compiled access rule to one caller, by reading what it depends on.

pub mod binder;
pub mod binding;
mod candidates;
pub mod clock;
mod dependencies;
pub mod dirty_keys;
pub mod expiry;
mod keyed;
pub mod postgres_check;
pub mod search;
pub mod selector;
pub mod sets;
pub mod topics;
