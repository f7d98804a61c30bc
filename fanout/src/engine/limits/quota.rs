//! What one user may ask of a node at once and in a second, and their account of its memory.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use shiprel::protocol::messages::{ApiError, ErrorCode};
use shiprel::protocol::rpc::Identity;

use super::budget::Account;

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
    /// How many live queries the user has.
    queries: Arc<AtomicUsize>,
}

/// Counts as an open request until it is dropped.
pub struct Permit {
    quotas: Arc<Quotas>,
    user: String,
    pub account: Account,
    /// How many live queries the user has.
    queries: Arc<AtomicUsize>,
}

impl Quotas {
    /// The limits are on open requests: those of each user, and those of all guests together.
    pub fn new(user_limit: u32, guests_limit: u32, node: Account) -> Arc<Self> {
        Arc::new(Self { user_limit, guests_limit, node, state: Mutex::default() })
    }

    pub fn admit(self: &Arc<Self>, identity: &Identity) -> Result<Permit, ApiError> {
        let (who, limit) = self.limit_of(&identity.user);
        let (State { users, links }, rate) = (&mut *self.lock(), limit.saturating_mul(TURNS_PER_SECOND));
        let usage = users.entry(identity.user.clone());
        let usage =
            usage.or_insert_with(|| Usage { open: 0, begun: 0, account: self.node.child(), queries: Arc::default() });
        if usage.open >= limit {
            return Err(ErrorCode::Busy.because(format!("{who} may have {limit} streams and requests open on a node")));
        }
        if usage.begun >= rate {
            return Err(ErrorCode::Busy.because(format!("{who} may make {rate} requests a second to a node")));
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

    /// Call it once a second.
    pub fn renew(&self) {
        let State { users, links } = &mut *self.lock();
        links.retain(|_, account| account.used_bytes() > 0);
        users.retain(|_, usage| {
            usage.begun = 0;
            usage.open > 0 || usage.account.used_bytes() > 0
        });
    }

    fn limit_of(&self, user: &str) -> (&'static str, u32) {
        if user.is_empty() { ("guests", self.guests_limit) } else { ("a user", self.user_limit) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl Permit {
    pub fn admit_query(&self) -> Result<QueryPermit, ApiError> {
        let (who, limit) = self.quotas.limit_of(&self.user);
        let (most, permit) = (limit as usize * QUERIES_PER_REQUEST, QueryPermit(self.queries.clone()));
        if self.queries.fetch_add(1, Relaxed) >= most {
            return Err(ErrorCode::Busy.because(format!("{who} may have {most} live queries on a node")));
        }
        Ok(permit)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(usage) = self.quotas.lock().users.get_mut(&self.user) {
            usage.open -= 1;
        }
    }
}

/// Counts as a live query until it is dropped.
pub struct QueryPermit(Arc<AtomicUsize>);

impl Drop for QueryPermit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
