//! The parts of a node that its endpoints use.

use std::sync::Arc;

use crate::auth::Verifier;
use crate::config::Config;
use crate::engine::Quotas;
use crate::hub::Hub;
use crate::postgres::{Fetches, Writes};
use crate::presence::Mailbox;

/// What every request may use.
pub struct Node {
    pub config: Config,
    pub verifier: Verifier,
    pub hub: Arc<Hub>,
    pub writes: Arc<Writes>,
    pub presence: Arc<Mailbox>,
    pub fetches: Arc<Fetches>,
    pub quotas: Arc<Quotas>,
}
