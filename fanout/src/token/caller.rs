//! Whom a request is from.

use std::time::SystemTime;

use shiprel::rpc::Identity;

use crate::error::{ApiError, Code};
use crate::quota::Permit;

/// The role of whoever brings a share link and no token.
const GUEST: &str = "ship_guest";

pub struct Caller {
    pub identity: Identity,
    expires: Option<SystemTime>,
    /// Guests have none, since nothing tells them apart.
    pub permit: Option<Permit>,
}

impl Caller {
    pub fn new(identity: Identity, expires: Option<SystemTime>) -> Self {
        Self { identity, expires, permit: None }
    }

    pub fn guest(share: String) -> Self {
        let (role, claims) = (GUEST.to_owned(), "{}".to_owned());
        Self::new(Identity { role, user: String::new(), claims, share: Some(share), pre_request: None }, None)
    }

    pub fn is_guest(&self) -> bool {
        self.identity.user.is_empty()
    }

    /// The identity for anything but a stream, which is all that a share link opens.
    pub fn signed_in(&self) -> Result<Identity, ApiError> {
        if self.is_guest() {
            return Err(Code::BadToken.because("a share link can only subscribe; this request needs a bearer token"));
        }
        Ok(Identity { share: None, ..self.identity.clone() })
    }

    pub fn check(&self, now: SystemTime) -> Result<(), ApiError> {
        match self.expires {
            Some(expires) if expires <= now => Err(Code::TokenExpired.because("the token has expired")),
            _ => Ok(()),
        }
    }
}
