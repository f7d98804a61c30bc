//! Postgres's analysed expressions as ShipRel's.

pub mod caller;
pub mod clock;
pub mod column;
pub mod scalar;
