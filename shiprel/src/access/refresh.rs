//! When the result of a `refresh` query may have changed, and who may share it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Dependency;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Refresh {
    /// Two subscriptions with the same one get the same result from any snapshot in which both their grants hold.
    pub sharing: [u8; 32],
    /// The result stays as it is until a change affects one of these.
    pub reads: Vec<Arc<Dependency>>,
    /// The caller loses access to a row if an update takes it out of the guard of one of these.
    pub access: Vec<Arc<Dependency>>,
    /// It runs at least this often.
    pub every_ms: Option<u64>,
}
