//! What one user may ask of a node at once and in a second, and their account of its memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use shiprel::rpc::Identity;

use crate::Config;
use crate::budget::Account;
use crate::error::{ApiError, Code};

/// A user may begin this many times their limit in a second.
const TURNS_PER_SECOND: u32 = 10;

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
}

/// Counts as an open request until it is dropped.
pub struct Permit {
    quotas: Arc<Quotas>,
    user: String,
    pub account: Account,
}

impl Quotas {
    pub fn new(config: &Config, node: Account) -> Arc<Self> {
        let (user_limit, guests_limit) = (config.user_requests, config.guest_requests);
        Arc::new(Self { user_limit, guests_limit, node, state: Mutex::default() })
    }

    pub fn admit(self: &Arc<Self>, identity: &Identity) -> Result<Permit, ApiError> {
        let (who, limit) =
            if identity.is_guest() { ("guests", self.guests_limit) } else { ("a user", self.user_limit) };
        let (State { users, links }, rate) = (&mut *self.lock(), limit.saturating_mul(TURNS_PER_SECOND));
        let usage = users.entry(identity.user.clone());
        let usage = usage.or_insert_with(|| Usage { open: 0, begun: 0, account: self.node.child() });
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
        Ok(Permit { quotas: self.clone(), user: identity.user.clone(), account: account.clone() })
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

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(usage) = self.quotas.lock().users.get_mut(&self.user) {
            usage.open -= 1;
        }
    }
}
