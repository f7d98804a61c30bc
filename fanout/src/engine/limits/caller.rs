//! Whom a request is from.

use std::sync::Arc;

use shiprel::protocol::messages::{ApiError, ErrorCode};
use shiprel::protocol::rpc::Identity;

use super::budget::{Account, Charge};
use super::quota::{Permit, Quotas};
use crate::engine::timestamp::Timestamp;

/// The role of whoever brings a share link and no token.
const GUEST: &str = "ship_guest";
/// What any request or stream takes, beside its connection and what it asks for.
const REQUEST_BYTES: usize = 4 << 10;

pub struct Caller {
    pub identity: Identity,
    expires: Option<Timestamp>,
}

/// A caller whose request counts against their quota.
pub struct Admitted {
    caller: Caller,
    pub permit: Permit,
    _charge: Charge,
}

impl Admitted {
    pub fn new(caller: Caller, quotas: &Arc<Quotas>) -> Result<Self, ApiError> {
        let permit = quotas.admit(&caller.identity)?;
        let charge = permit.account.charge(REQUEST_BYTES + 2 * caller.identity.claims.len())?;
        Ok(Self { caller, permit, _charge: charge })
    }

    pub fn account(&self) -> &Account {
        &self.permit.account
    }
}

impl std::ops::Deref for Admitted {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl Caller {
    pub fn new(identity: Identity, expires: Option<Timestamp>) -> Self {
        Self { identity, expires }
    }

    pub fn guest(share: String) -> Self {
        let (role, claims) = (GUEST.to_owned(), "{}".to_owned());
        Self::new(Identity { role, user: String::new(), claims, share: Some(share), pre_request: None }, None)
    }

    pub fn is_guest(&self) -> bool {
        self.identity.is_guest()
    }

    /// The identity for anything but a stream, which is all that a share link opens.
    pub fn signed_in(&self) -> Result<Identity, ApiError> {
        if self.is_guest() {
            return Err(
                ErrorCode::BadToken.because("a share link can only subscribe; this request needs a bearer token")
            );
        }
        Ok(Identity { share: None, ..self.identity.clone() })
    }

    pub fn check(&self, now: Timestamp) -> Result<(), ApiError> {
        match self.expires {
            Some(expires) if expires <= now => Err(ErrorCode::TokenExpired.because("the token has expired")),
            _ => Ok(()),
        }
    }
}
