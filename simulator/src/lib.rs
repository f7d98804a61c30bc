//! The server side of the simulator, as a pure function of a seed.
//!
//! The fanout's real engine runs over a model database. What a client must show is worked out from that database alone,
//! so it shares no logic with the engine or with the generated JavaScript, which it judges.

pub mod database;
mod expectation;
mod node;
mod server;
pub mod values;
mod workload;
mod world;

pub use crate::database::declared::{Declared, Output};
pub use crate::database::hints::Hints;
pub use crate::server::Server;
