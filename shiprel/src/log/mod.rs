//! What `ship.log` stores, and what a transaction's facts come to.

pub mod commit;
pub mod fact;
pub mod mark;
pub mod note;
pub mod seal;
