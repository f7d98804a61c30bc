//! Datums into ShipRel values. Snapshots and facts both pass through here, so they cannot differ.

pub mod datum;
pub mod row;
pub mod size;
