//! What one user may ask of a node at once, and in a second.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::error::{ApiError, Code};

/// A user may begin this many times his limit in a second.
const TURNS_PER_SECOND: u32 = 10;

pub struct Quotas {
    limit: u32,
    users: Mutex<HashMap<String, Usage>>,
}

#[derive(Default)]
struct Usage {
    open: u32,
    begun: u32,
}

/// Counts as an open request until it is dropped.
pub struct Permit(Arc<Quotas>, String);

impl Quotas {
    pub fn new(limit: u32) -> Arc<Self> {
        Arc::new(Self { limit, users: Mutex::default() })
    }

    pub fn admit(self: &Arc<Self>, user: &str) -> Result<Permit, ApiError> {
        let (mut users, limit, rate) = (self.lock(), self.limit, self.limit.saturating_mul(TURNS_PER_SECOND));
        let usage = users.entry(user.to_owned()).or_default();
        if usage.open >= limit {
            return Err(Code::Busy.because(format!("a user may have {limit} streams and requests open on a node")));
        }
        if usage.begun >= rate {
            return Err(Code::Busy.because(format!("a user may make {rate} requests a second to a node")));
        }
        *usage = Usage { open: usage.open + 1, begun: usage.begun + 1 };
        Ok(Permit(self.clone(), user.to_owned()))
    }

    pub async fn renew(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.lock().retain(|_, usage| {
                usage.begun = 0;
                usage.open > 0
            });
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Usage>> {
        self.users.lock().expect("nothing panics under this lock")
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(usage) = self.0.lock().get_mut(&self.1) {
            usage.open -= 1;
        }
    }
}
