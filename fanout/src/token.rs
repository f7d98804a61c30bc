//! From a bearer token to an identity.

use std::time::{Duration, SystemTime};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::rpc::Identity;

use crate::error::{ApiError, Code};
use crate::{Config, Error};

const MIN_SECRET_BYTES: usize = 32;
const MAX_SUBJECT_BYTES: usize = 512;
/// How far ahead the issuer's clock may be.
const CLOCK_SKEW_SECONDS: u64 = 5;

pub struct Verifier {
    key: DecodingKey,
    validation: Validation,
    role: String,
}

pub struct Caller {
    pub identity: Identity,
    expires: Option<SystemTime>,
}

impl Verifier {
    pub fn new(config: &Config) -> Result<Self, Error> {
        // A file with Windows line ends leaves one on the value.
        let secret = config.jwt_secret.trim_end_matches(['\r', '\n']);
        if secret.len() < MIN_SECRET_BYTES {
            return Err(Error::Setting(format!(
                "SHIP_JWT_SECRET has {} bytes and needs at least {MIN_SECRET_BYTES}. Try `openssl rand -hex 32`",
                secret.len()
            )));
        }
        let mut validation = Validation::new(Algorithm::HS256);
        // Expiry is checked here and on open streams, by one clock and with no leeway.
        validation.required_spec_claims.clear();
        validation.validate_exp = false;
        validation.validate_nbf = true;
        validation.validate_aud = false;
        validation.leeway = CLOCK_SKEW_SECONDS;
        Ok(Self { key: DecodingKey::from_secret(secret.as_bytes()), validation, role: config.role.clone() })
    }

    pub fn verify(&self, token: &str) -> Result<Caller, ApiError> {
        #[derive(Deserialize)]
        struct Required {
            sub: String,
            exp: f64,
        }

        let bad = |why: &str| Code::BadToken.because(format!("the token {why}"));
        let decoded = jsonwebtoken::decode::<Box<RawValue>>(token, &self.key, &self.validation);
        let claims = decoded.map_err(|error| match error.kind() {
            ErrorKind::InvalidSignature => bad("has a wrong signature"),
            ErrorKind::InvalidAlgorithm => bad("is not signed with HS256"),
            ErrorKind::ImmatureSignature => bad("is not valid yet (nbf)"),
            _ => bad("is not a JWT signed with HS256"),
        })?;
        let claims = claims.claims.get();
        let Required { sub, exp } = serde_json::from_str(claims)
            .map_err(|error| bad(&format!("needs a text \"sub\" and a numeric \"exp\": {error}")))?;
        if sub.is_empty() || sub.len() > MAX_SUBJECT_BYTES || sub.contains('\0') {
            return Err(bad(&format!("needs a \"sub\" of 1 to {MAX_SUBJECT_BYTES} bytes, with no NUL")));
        }
        let caller = Caller {
            identity: Identity { role: self.role.clone(), user: sub, claims: claims.to_owned() },
            expires: Duration::try_from_secs_f64(exp.max(0.0))
                .ok()
                .and_then(|exp| SystemTime::UNIX_EPOCH.checked_add(exp)),
        };
        caller.check(SystemTime::now())?;
        Ok(caller)
    }
}

impl Caller {
    pub fn check(&self, now: SystemTime) -> Result<(), ApiError> {
        match self.expires {
            Some(expires) if expires <= now => Err(Code::TokenExpired.because("the token has expired")),
            _ => Ok(()),
        }
    }
}
