//! The `refresh` strategy: what makes a result stale, and `ship.rerun`.

mod grant;
mod ids;
mod prepared;
mod rerun;

pub use self::grant::grant;
