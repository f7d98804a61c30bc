//! What one user may ask of a node at once and in a second, and their account of its memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use shiprel::protocol::rpc::Identity;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Config;
use crate::budget::Account;
use crate::error::{ApiError, Code};

/// A user may begin this many times their limit in a second.
const TURNS_PER_SECOND: u32 = 10;
/// And have this many times as many live queries. A changed row may be tested on each, while other users' rows wait.
const QUERIES_PER_REQUEST: usize = 20;

pub struct Quotas {
    user_limit: u32,
    guests_limit: u32,
    node: Account,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Anybody can make up a link, so all guests are one user, whose name is empty.
    users: HashMap<String, Usage>,
    /// Each is a child of the guests' account.
    links: HashMap<String, Account>,
}

struct Usage {
    open: u32,
    begun: u32,
    account: Account,
    queries: Arc<Semaphore>,
}

/// Counts as an open request until it is dropped.
pub struct Permit {
    quotas: Arc<Quotas>,
    user: String,
    pub account: Account,
    queries: Arc<Semaphore>,
}

impl Quotas {
    pub fn new(config: &Config, node: Account) -> Arc<Self> {
        let (user_limit, guests_limit) = (config.user_requests, config.guest_requests);
        Arc::new(Self { user_limit, guests_limit, node, state: Mutex::default() })
    }

    pub fn admit(self: &Arc<Self>, identity: &Identity) -> Result<Permit, ApiError> {
        let (who, limit) = self.limit_of(&identity.user);
        let (State { users, links }, rate) = (&mut *self.lock(), limit.saturating_mul(TURNS_PER_SECOND));
        let usage = users.entry(identity.user.clone());
        let usage = usage.or_insert_with(|| Usage {
            open: 0,
            begun: 0,
            account: self.node.child(),
            queries: Arc::new(Semaphore::new(limit as usize * QUERIES_PER_REQUEST)),
        });
        if usage.open >= limit {
            return Err(Code::Busy.because(format!("{who} may have {limit} streams and requests open on a node")));
        }
        if usage.begun >= rate {
            return Err(Code::Busy.because(format!("{who} may make {rate} requests a second to a node")));
        }
        (usage.open, usage.begun) = (usage.open + 1, usage.begun + 1);
        let account = match identity.share.as_ref().filter(|_| identity.is_guest()) {
            Some(link) => links.entry(link.clone()).or_insert_with(|| usage.account.child()),
            None => &usage.account,
        };
        Ok(Permit {
            quotas: self.clone(),
            user: identity.user.clone(),
            account: account.clone(),
            queries: usage.queries.clone(),
        })
    }

    pub async fn renew(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let State { users, links } = &mut *self.lock();
            links.retain(|_, account| account.used_bytes() > 0);
            users.retain(|_, usage| {
                usage.begun = 0;
                usage.open > 0 || usage.account.used_bytes() > 0
            });
        }
    }

    fn limit_of(&self, user: &str) -> (&'static str, u32) {
        if user.is_empty() { ("guests", self.guests_limit) } else { ("a user", self.user_limit) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl Permit {
    /// Counts as a live query until it is dropped.
    pub fn admit_query(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        self.queries.clone().try_acquire_owned().map_err(|_| {
            let (who, limit) = self.quotas.limit_of(&self.user);
            Code::Busy
                .because(format!("{who} may have {} live queries on a node", limit as usize * QUERIES_PER_REQUEST))
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(usage) = self.quotas.lock().users.get_mut(&self.user) {
            usage.open -= 1;
        }
    }
}
